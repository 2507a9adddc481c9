"""Learn Tabletop with one reset in 200,000 steps, by MEDAL or by one of its baselines."""

from pathlib import Path
from typing import Literal

import tyro

import irlkit as ik
from irlkit import autonomous as au

TABLETOP, STEPS, RESET_EVERY = "irlkit/Tabletop-v0", 1_000_000, 200_000


def main(
    run_dir: Path = Path("runs/tabletop-medal"),
    method: Literal["MEDAL", "FBRL", "R3L", "VaPRL", "Naive", "oracle"] = "MEDAL",
    seed: int = 0,
):
    episodic = ik.make_env(TABLETOP, num_envs=100, seed=seed)
    demos = ik.collect_demos(au.TabletopDemonstrator(seed=seed), episodic, episodes=12)

    # Each environment's start is its only reset.
    env = ik.make_env(TABLETOP, STEPS // RESET_EVERY, seed, resets=method == "oracle")
    kind = au.Naive if method == "oracle" else getattr(au, method)
    turn = {} if kind is au.Naive else {"turn": 100}
    learner = kind(env, demos, kind.settings(updates_per_step=1 / 16, **turn), seed=seed)

    monitor = au.Monitor(learner, episodic, every=50_000)
    ik.train(monitor, env, steps=STEPS, run_dir=run_dir)
    print(method, monitor.curve[-1])
    return {"curve": monitor.curve}


if __name__ == "__main__":
    tyro.cli(main)
