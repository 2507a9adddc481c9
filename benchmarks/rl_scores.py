"""Each deep RL method with its defaults: the last policy's return over 32 episodes, on 3 seeds.

python benchmarks/rl_scores.py
"""

import json
import time
from pathlib import Path

import torch
import tyro

import irlkit as ik

SEEDS = (0, 1, 2)
RUNS = (
    ("PPO", "CartPole-v1", 150_000),
    ("TRPO", "CartPole-v1", 150_000),
    ("DQN", "CartPole-v1", 150_000),
    ("SAC", "CartPole-v1", 150_000),
    ("A2C", "CartPole-v1", 400_000),
    ("REINFORCE", "CartPole-v1", 500_000),
    ("SAC", "Pendulum-v1", 25_000),
    ("DDPG", "Pendulum-v1", 25_000),
    ("DQN", "Taxi-v4", 200_000),
)


def score(method, name, steps, seed):
    """The mean return, and the CPU seconds of training."""
    env = ik.make_env(name, seed=seed)
    learner, start = getattr(ik, method)(env, seed=seed), time.process_time()
    ik.train(learner, env, steps)
    seconds = time.process_time() - start
    return round(ik.evaluate(learner.policy, env, episodes=32).mean, 1), round(seconds, 1)


def main(only: str = "", out: Path = Path("benchmarks/results/rl_scores.json")):
    """Results are written only if all were measured."""
    torch.set_num_threads(1)
    rows = []
    for method, name, steps in RUNS:
        if only in f"{method} {name}":
            returns, seconds = zip(*(score(method, name, steps, s) for s in SEEDS), strict=True)
            run = {"method": method, "env": name, "steps": steps}
            rows.append(run | {"returns": returns, "seconds": seconds})
            print(rows[-1], flush=True)
    if not only:
        out.write_text("[\n" + ",\n".join(f"  {json.dumps(row)}" for row in rows) + "\n]\n")


if __name__ == "__main__":
    tyro.cli(main)
