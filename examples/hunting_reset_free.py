"""Every reset-free method on Hunting: a sparse reward, three demonstrations, never a reset."""

from pathlib import Path
from typing import Literal

import tyro

import irlkit as ik
from irlkit import autonomous as au

HUNTING = "irlkit/Hunting-v0"
METHODS = {
    "MEDAL": (ik.MEDAL, ik.MEDALConfig(turn=32)),
    "FBRL": (au.FBRL, au.TurnsConfig(turn=32)),
    "R3L": (au.R3L, au.TurnsConfig(turn=32)),
    "VaPRL": (au.VaPRL, au.VaPRLConfig(turn=32)),
    "QWALE": (ik.QWALE, ik.QWALEConfig(single_life=False, updates_per_step=None, prior_share=0.25)),
    "Naive": (au.Naive, None),
    "oracle": (au.Naive, None),
}


def main(
    run_dir: Path = Path("runs/hunting-reset-free"),
    method: Literal["MEDAL", "FBRL", "R3L", "VaPRL", "QWALE", "Naive", "oracle"] = "MEDAL",
    seed: int = 0,
):
    episodic = ik.make_env(HUNTING, num_envs=200, seed=seed, sparse=True)
    demos = ik.collect_demos(au.HuntingModel().policy, episodic, episodes=3)

    env = ik.make_env(HUNTING, num_envs=1, seed=seed, sparse=True, resets=method == "oracle")
    kind, config = METHODS[method]
    monitor = au.Monitor(kind(env, demos, config, seed=seed), episodic, every=5000, episodes=200)
    ik.train(monitor, env, steps=30_000, run_dir=run_dir)
    print(method, monitor.curve[-1])
    return {"curve": monitor.curve}


if __name__ == "__main__":
    tyro.cli(main)
