"""Single lives on Hunting: trained with a bunny on a 2×2 grid, then a deer on 24×24."""

from pathlib import Path
from typing import Literal

import tyro

import irlkit as ik
from irlkit import autonomous as au

HUNTING = "irlkit/Hunting-v0"
MEDAL = ik.MEDALConfig(single_life=True, updates_per_step=0.25, prior_share=0.0)
METHODS = {
    "QWALE": (ik.QWALE, None),
    "MEDAL": (ik.MEDAL, MEDAL),
    "SAC": (au.FineTune, None),
    "SAC-RND": (au.FineTuneRND, None),
    "GAIL-s": (au.LifeGAIL, None),
    "GAIL-sa": (au.LifeGAIL, au.LifeGAILConfig(state_only=False)),
}


def main(
    run_dir: Path = Path("runs/hunting-prior"),
    method: Literal["QWALE", "MEDAL", "SAC", "SAC-RND", "GAIL-s", "GAIL-sa"] = "QWALE",
    seed: int = 0,
    lives: int = 10,
):
    source = ik.make_env(HUNTING, seed=seed, sparse=True, prey="bunny", size=2)
    prior = au.Naive(source, seed=seed)
    ik.train(prior, source, steps=50_000, run_dir=run_dir)

    shifted = {"sparse": True, "size": 24}
    frozen = au.deployed(prior.policy.sampling(seed), ik.make_env(HUNTING, 100, **shifted))
    (kind, config), results = METHODS[method], []
    for life in range(lives):
        env = ik.make_env(HUNTING, num_envs=1, seed=seed, max_episode_steps=-1, **shifted)
        learner = kind(env, config=config, learner=prior, seed=life)
        ik.train(learner, env, steps=200_000)
        results.append({"steps": learner.steps, "finished": learner.succeeded})
        print(method, results[-1])
    return {"lives": results, "frozen": frozen.success}


if __name__ == "__main__":
    tyro.cli(main)
