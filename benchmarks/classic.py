"""AIRL's defaults on three classic tasks, through the command line, with retraining.

python benchmarks/classic.py --cartpole-demos rollouts.npz
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tyro

import irlkit as ik

SEEDS = {"CartPole-v1": 6, "Acrobot-v1": 3, "Pendulum-v1": 3}


def irlkit(folder, *words):
    command = [sys.executable, "-m", "irlkit", *map(str, words), "--json"]
    return json.loads(subprocess.check_output(command, cwd=folder))


def random_play(name):
    env = ik.make_env(name)
    env.action_space.seed(0)
    return ik.evaluate(lambda obs: env.action_space.sample(), env).mean


def main(cartpole_demos: Path, out: Path = Path("benchmarks/results/classic.json")):
    """The reported CartPole demonstrations are the 57 episodes in imitation's test data."""
    results = {}
    for name, seeds in SEEDS.items():
        with tempfile.TemporaryDirectory() as folder:
            demos = cartpole_demos.resolve()
            if name != "CartPole-v1":
                demos = "demos"
                irlkit(folder, "expert", name, "--steps", 300_000, "--run-dir", "expert")
                irlkit(folder, "record", name, "--policy", "expert", "--out", demos)
            runs = []
            for seed in range(seeds):
                line = ("train", "airl", "--env", name, "--demos", demos, "--seed", seed)
                start = time.perf_counter()
                irlkit(folder, *line)
                seconds = time.perf_counter() - start
                runs.append({"wall": seconds, **irlkit(folder, *line, "--retrain-steps", 200_000)})
        results[name] = {
            "random": random_play(name),
            "demonstrator": runs[0]["demonstrator"],
            "airl": [run["mean"] for run in runs],
            "retrained": [run["retrained"]["mean"] for run in runs],
            "seconds": np.round([run["wall"] for run in runs]).tolist(),
        }
        print(name, results[name], flush=True)
    out.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
