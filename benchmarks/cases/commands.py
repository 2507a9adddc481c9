"""Starting Python, and the command line. These times include every import."""

import subprocess
import sys
from pathlib import Path

import irlkit as ik
from cases import SB3, Case, inputs
from cases.files import new_path
from cases.inputs import DISCRETE, GAME

# A process starts out with its parent's peak memory, so a small one stands in between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Command:
    """A job that gives its own seconds and peak kibibytes."""

    def __init__(self, *words):
        self.words = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *map(str, words)]

    def __call__(self):
        return [float(x) for x in subprocess.check_output(self.words).split()]


def irlkit(*words):
    return Command("-m", "irlkit", *words)


def python(code):
    return lambda _: Command("-c", code)


def saved(thing):
    ik.save(thing, path := new_path("input"))
    return path


def policy():
    return inputs.runs(1)[0]


def expert(steps):
    return irlkit("expert", DISCRETE, "--steps", steps, "--run-dir", new_path("run"))


def record(episodes):
    out = new_path("demos")
    return irlkit("record", DISCRETE, "--policy", policy(), "--episodes", episodes, "--out", out)


def encoder(steps):
    demos, out = saved(inputs.demos(GAME)), new_path("encoder")
    return irlkit("encoder", "vqvae", "--demos", demos, "--steps", steps, "--out", out)


def train(steps):
    given = "--env", DISCRETE, "--demos", saved(inputs.demos(DISCRETE)), "--steps", steps
    return irlkit("train", "airl", *given, "--run-dir", new_path("run"))


def sweep(runs):
    settings = f'method = "ppo"\nenv = "{DISCRETE}"\nsteps = 2048\ngrid.seed = {[*range(runs)]}'
    Path("sweep.toml").write_text(settings)
    return irlkit("sweep", "sweep.toml", "--out", new_path("runs"))


def cases():
    peer = python("import stable_baselines3")
    yield Case("import irlkit", 1, "", python("import irlkit"), peer, SB3)
    yield Case("import AIRL and train", 1, "", python("from irlkit import AIRL, train"), peer, SB3)
    yield Case("irlkit --help", 1, "", lambda _: irlkit("--help"))
    for name, size, unit, maker in (
        ("expert", 4096, "steps", expert),
        ("record", 20, "episodes", record),
        ("encoder", 20, "updates", encoder),
        ("train", 4096, "steps", train),
        ("eval", 32, "episodes", lambda n: irlkit("eval", policy(), "--episodes", n)),
        ("inspect", 20, "episodes", lambda n: irlkit("inspect", saved(inputs.demos(GAME, n)))),
        ("report", 1, "runs", lambda n: irlkit("report", *inputs.runs(n))),
        ("sweep", 1, "runs", sweep),
    ):
        yield Case(f"irlkit {name}", size, unit, maker)
