"""Times every feature at two sizes, beside its peer where it has one. Use an idle Linux machine.

pip install ".[formats]" stable-baselines3 sb3-contrib opencv-python-headless scikit-learn
pip install jsonpickle tensorboard tqdm datasets
pip install --no-deps imitation seals huggingface-sb3
python benchmarks/speed.py
"""

import io
import json
import multiprocessing
import os
import re
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib.metadata import version
from pathlib import Path

import torch
import tyro
from cases import analysis, commands, environments, files, learners, networks, tables
from machine import describe_machine

GROUPS = {
    "Training": learners, "Environments": environments, "Encoders and inference": networks,
    "Files": files, "Evaluation and reports": analysis, "Tabular methods": tables,
    "Commands": commands,
}  # fmt: skip
CASES = [(group, case) for group, module in GROUPS.items() for case in module.cases()]
#: A job is repeated up to this many times, until it has had this many seconds with its making.
REPEATS, PATIENCE = 5, 0.5


def peak_kibibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure(number, side):
    """At each size, the least of the timings, and how far the process has grown by then."""
    case, baseline, found = CASES[number][1], peak_kibibytes(), []
    make = case.peer if side == "peer" else case.ours
    if side == "float32":
        os.environ["IRLKIT_BFLOAT16"] = "0"
    if not case.parallel:
        torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        if not isinstance(job := make(case.size), commands.Command):
            job()
        for size in (case.size, 10 * case.size)[: 1 + bool(case.unit)]:
            timings, began = [], time.perf_counter()
            while not timings or (
                len(timings) < REPEATS and time.perf_counter() - began < PATIENCE
            ):
                job, start = make(size), time.perf_counter()
                result = job()
                own = time.perf_counter() - start, peak_kibibytes() - baseline
                timings.append(result if isinstance(job, commands.Command) else own)
                del job, result
            seconds, peak = min(timings)
            found.append({"seconds": float(f"{seconds:.4g}"), "megabytes": round(peak / 1024)})
    return found


def in_new_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(measure, *arguments).result()


def main(only: str = "", out: Path = Path("benchmarks/results/speed.json")):
    """``only`` is a pattern for "group: name". Its rows replace those in ``out``; others stay."""
    old = json.loads(out.read_text())["rows"] if only and out.exists() else []
    rows, machine = {row["name"]: row for row in old}, describe_machine()
    machine |= {name: version(name) for name in ("stable-baselines3", "imitation", "minari")}
    out = out.resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for number, (group, case) in enumerate(CASES):
            if not re.search(only, f"{group}: {case.name}"):
                continue
            sides = ["irlkit", *["float32"] * case.float32, *["peer"] * bool(case.peer)]
            found = {side: in_new_process(number, side) for side in sides}
            about = {"group": group, "name": case.name, "size": case.size, "unit": case.unit}
            rows[case.name] = about | {"peer_name": case.peer_name, "commit": machine["commit"]}
            rows[case.name] |= found
            seconds = {side: [x["seconds"] for x in found[side]] for side in sides}
            print(case.name, seconds, found["irlkit"][-1]["megabytes"], "MB", flush=True)
            kept = [rows[case.name] for _, case in CASES if case.name in rows]
            out.write_text(json.dumps({**machine, "rows": kept}, indent=1) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
