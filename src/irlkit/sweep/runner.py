"""Runs a sweep's unfinished experiments, and gathers the results."""

from collections.abc import Mapping
from pathlib import Path

from irlkit.core.types import Json
from irlkit.experiments.spec import Experiment, finished_result
from irlkit.loop.progress import console
from irlkit.storage.atomic import PathLike
from irlkit.sweep.backends import on_processes, on_ray


def run(
    experiments: Mapping[str, Experiment],
    out_dir: PathLike,
    *,
    workers: int | None = None,
    threads: int = 1,
    ray: str | None = None,
) -> dict[str, Json]:
    """Run each experiment in ``out_dir/<name>``, and return the results by name.

    Finished runs are skipped, broken ones resume, and so does a run whose worker is lost. A run
    that fails does not stop the others; the failures are raised together at the end.

    Args:
        experiments: For example from :func:`grid`.
        out_dir: With ``ray``, it and any input files must have the same paths on every node.
        workers: Runs at a time. By default, as many as there are cores for.
        threads: Cores for each run.
        ray: The address of a Ray cluster to use in place of local processes.
    """
    for name, value in (("workers", workers), ("threads", threads)):
        if value is not None and value < 1:
            raise ValueError(f"{name} must be at least 1, got {value}.")
    folders = {name: Path(out_dir) / name for name in experiments}
    todo = {
        name: (experiment, folders[name])
        for name, experiment in experiments.items()
        if not finished_result(experiment, folders[name])
    }
    console.print(f"{len(todo)} of {len(experiments)} runs to do.")
    outcomes = on_ray(todo, workers, threads, ray) if ray else on_processes(todo, workers, threads)
    failures = []
    for name, error in outcomes if todo else ():
        console.print(f"{name}: {'failed' if error else 'finished'}")
        if error:
            failures.append(f"{name}: {error}")
    if failures:
        raise RuntimeError("\n".join([f"{len(failures)} of the runs failed.", *failures]))
    return {name: finished_result(e, folders[name]) or {} for name, e in experiments.items()}
