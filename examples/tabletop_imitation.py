"""Imitation on Tabletop, from MEDAL's demonstrations: cloning, and GAIL with and without resets."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import tyro

import irlkit as ik
from irlkit import autonomous as au

TABLETOP, STEPS, RESET_EVERY = "irlkit/Tabletop-v0", 1_000_000, 200_000


def main(
    run_dir: Path = Path("runs/tabletop-imitation"),
    method: Literal["GAIL", "GAIL-resets", "BC"] = "GAIL",
    seed: int = 0,
):
    episodic = ik.make_env(TABLETOP, num_envs=100, seed=seed)
    demos = ik.collect_demos(au.TabletopDemonstrator(seed=seed), episodic, episodes=12)

    env = ik.make_env(TABLETOP, STEPS // RESET_EVERY, seed, resets=method == "GAIL-resets")
    if method == "BC":
        learner, steps = ik.BC(env, demos, seed=seed), 3000
    else:
        sac = replace(au.task_sac(env), updates_per_step=1 / 16, reward_scale=1.0, temperature=0.1)
        config = ik.GAILConfig(state_only=False, ceiling=1.0, update_every=256)
        learner = ik.GAIL(env, demos, config, learner=ik.SAC(env, sac, seed), seed=seed)
        steps = STEPS

    monitor = au.Monitor(learner, episodic, every=50_000)
    ik.train(monitor, env, steps=steps, run_dir=run_dir)
    print(method, monitor.curve[-1])
    return {"curve": monitor.curve}


if __name__ == "__main__":
    tyro.cli(main)
