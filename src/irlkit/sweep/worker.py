"""One run of a sweep, in a process of its own."""

import json
import os
import sys
from pathlib import Path

from irlkit.experiments.run import run_experiment
from irlkit.experiments.spec import Experiment


def work(experiment: Experiment, folder: Path, cwd: Path) -> None:
    """Run ``experiment``, whose relative paths start at ``cwd``."""
    os.chdir(cwd)
    run_experiment(experiment, folder)


if __name__ == "__main__":
    settings, where = json.load(sys.stdin)
    work(Experiment(**settings), Path(where), Path.cwd())
