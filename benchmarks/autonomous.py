"""Runs the Hunting and Tabletop examples for docs/autonomous-results.md, skipping finished runs.

python benchmarks/autonomous.py [--only tabletop_medal]
python benchmarks/autonomous_page.py
"""

import json
import runpy
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path

import tyro
from machine import describe_machine

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results/autonomous"
SEEDS = [0, 1, 2]
LIVES = ["QWALE", "SAC", "GAIL-s", "GAIL-sa", "SAC-RND"]
SHARE_A_PRIOR = ("tabletop_qwale", "hunting_single_life")
WORLDS = ["static", "dynamic", "environment-shaping", "reward-shaping"]
#: Each example, with the values of its arguments to combine.
PLAN = [
    ("tabletop_medal", {"method": ["MEDAL"], "seed": SEEDS}),
    ("tabletop_qwale", {"method": LIVES[:3], "seed": SEEDS}),
    ("hunting_optimum", {"task": ["Hunting", "Taxi"], "method": ["DQN", "PPO"], "seed": SEEDS}),
    ("hunting_ecology", {"world": WORLDS, "scatter": [False, True], "seed": SEEDS}),
    (
        "hunting_reset_free",
        {"method": ["MEDAL", "QWALE", "FBRL", "R3L", "VaPRL", "Naive", "oracle"], "seed": SEEDS},
    ),
    ("hunting_single_life", {"method": [*LIVES, "MEDAL"], "seed": [0]}),
    ("hunting_airl", {"seed": SEEDS}),
    ("tabletop_medal", {"method": ["Naive", "oracle"], "seed": [0]}),
    ("tabletop_imitation", {"method": ["BC", "GAIL", "GAIL-resets"], "seed": [0]}),
    ("tabletop_qwale", {"method": LIVES[3:], "seed": [0]}),
]


def main(only: str = ""):
    """Each run is added to benchmarks/results/autonomous/<example>.json as it ends."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True)
    for example, grid in PLAN:
        path = RESULTS / f"{example}.json"
        runs = json.loads(path.read_text()) if path.exists() else []
        run = runpy.run_path(str(ROOT / "examples" / f"{example}.py"))["main"]
        with tempfile.TemporaryDirectory() as scratch:
            for number, values in enumerate(product(*grid.values())):
                arguments = dict(zip(grid, values, strict=True))
                name = " ".join(map(str, [example, *values]))
                if not name.startswith(only) or any(r["arguments"] == arguments for r in runs):
                    continue
                # The single-life examples keep only the prior agent, which their methods share.
                folder = arguments["seed"] if example in SHARE_A_PRIOR else number
                start = time.process_time()
                result = run(Path(scratch) / str(folder), **arguments)
                seconds = round(time.process_time() - start, 1)
                made = {"commit": commit.strip(), "cpu": describe_machine()["cpu"]}
                runs.append({"arguments": arguments, "cpu_seconds": seconds, **made, **result})
                path.write_text("[\n" + ",\n".join(map(json.dumps, runs)) + "\n]\n")


if __name__ == "__main__":
    tyro.cli(main)
