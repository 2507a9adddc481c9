"""Single lives on Tabletop: the mug starts where the trained agent has never seen it start."""

from pathlib import Path
from typing import Literal

import tyro

import irlkit as ik
from irlkit import autonomous as au

TABLETOP = "irlkit/Tabletop-v0"
METHODS = {
    "QWALE": (ik.QWALE, ik.QWALEConfig()),
    "SAC": (au.FineTune, None),
    "SAC-RND": (au.FineTuneRND, None),
    "GAIL-s": (au.LifeGAIL, None),
    "GAIL-sa": (au.LifeGAIL, au.LifeGAILConfig(state_only=False)),
}


def main(
    run_dir: Path = Path("runs/tabletop-prior"),
    method: Literal["QWALE", "SAC", "SAC-RND", "GAIL-s", "GAIL-sa"] = "QWALE",
    seed: int = 0,
    lives: int = 10,
):
    source = ik.make_env(TABLETOP, seed=seed, success="mug")
    demos = ik.collect_demos(au.TabletopDemonstrator(seed=seed), source, episodes=12)
    prior = au.Naive(source, demos, au.AutonomousConfig(updates_per_step=1 / 8), seed=seed)
    ik.train(prior, source, steps=120_000, run_dir=run_dir)

    shifted = {"success": "mug", "shifted": True}
    frozen = au.deployed(prior.policy.sampling(seed), ik.make_env(TABLETOP, 100, **shifted))
    (kind, config), results = METHODS[method], []
    for life in range(lives):
        env = ik.make_env(TABLETOP, num_envs=1, seed=seed, max_episode_steps=-1, **shifted)
        learner = kind(env, config=config, learner=prior, seed=life)
        ik.train(learner, env, steps=200_000)
        results.append({"steps": learner.steps, "finished": learner.succeeded})
        print(method, results[-1])
    return {"lives": results, "frozen": frozen.success}


if __name__ == "__main__":
    tyro.cli(main)
