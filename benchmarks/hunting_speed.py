"""Steps a second of the native vector environments, on one core, under random actions."""

import json
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import tyro
from machine import describe_machine

import irlkit  # noqa: F401 (registers the environments)

CASES = {
    "Hunting": ("irlkit/Hunting-v0", {}),
    "Hunting, pixels": ("irlkit/Hunting-v0", {"observation": "pixels"}),
    "Tabletop": ("irlkit/Tabletop-v0", {}),
}


def rate(name, options, num_envs, steps=603):
    """The median of five runs, each three episodes long, in processor time."""
    env, seconds = gym.make_vec(name, num_envs, **options), []
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    for seed in range(5):
        env.reset(seed=seed)
        start = time.process_time()
        for action in actions:
            env.step(action)
        seconds.append(time.process_time() - start)
    return round(steps * num_envs / np.median(seconds))


def main(out: Path = Path("benchmarks/results/autonomous/speed.json")):
    rates = {
        label: {n: rate(*case, n) for n in (1, 16, 64, 256, 1024)} for label, case in CASES.items()
    }
    print(rates)
    out.write_text(json.dumps({"machine": describe_machine(), "rates": rates}, indent=2) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
