"""AIRL's reward for Hunting beside the true one, over every state and action of the exact model."""

from pathlib import Path

import numpy as np
import tyro

import irlkit as ik
from irlkit import autonomous as au

HUNTING = "irlkit/Hunting-v0"


def main(run_dir: Path = Path("runs/hunting-airl"), seed: int = 0):
    model, env = au.HuntingModel(), ik.make_env(HUNTING, seed=seed)
    demos = ik.collect_demos(model.policy, env, episodes=100)
    airl = ik.AIRL(env, demos, ik.AIRLConfig(state_only=False), seed=seed)
    ik.train(airl, env, steps=200_000, run_dir=run_dir)

    table = model.rewards(airl.reward)
    true, learned = model.mdp.rewards[:-1], table[:-1]
    actions = np.broadcast_to(np.arange(6), true.shape)
    kinds = {
        "move": actions < 4,
        "pick up, right": (actions == 4) & (true > 0),
        "pick up, wrong": (actions == 4) & (true < 0),
        "hunt, right": (actions == 5) & (true > 0),
        "hunt, wrong": (actions == 5) & (true < 0),
    }
    # The best policy for the learned reward, judged by the true one.
    planned = ik.tabular.value_iteration(model.mdp.with_rewards(table)).policy
    results = {
        "policy": model.score(airl.policy).normalised,
        "planned": au.exact_score(model.mdp, planned).normalised,
        "pearson": np.corrcoef(true.ravel(), learned.ravel())[0, 1],
        "rewards": {name: [true[k].mean(), learned[k].mean()] for name, k in kinds.items()},
    }
    print(results)
    return results


if __name__ == "__main__":
    tyro.cli(main)
