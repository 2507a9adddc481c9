"""Many runs on many cores or machines."""

from irlkit.experiments.spec import Experiment
from irlkit.sweep.plan import grid, read_sweep
from irlkit.sweep.runner import run

__all__ = ["Experiment", "grid", "read_sweep", "run"]
