"""Where a sweep's runs execute. Each backend yields ``(name, error or None)`` as runs end."""

import json
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

from irlkit.core.extras import optional
from irlkit.experiments.spec import Experiment

Jobs: TypeAlias = dict[str, tuple[Experiment, Path]]

#: How often a run is started again after its worker is lost.
RETRIES = 3


def on_processes(jobs: Jobs, workers: int | None, threads: int) -> Iterator[tuple[str, str | None]]:
    """One local process for each run, so that a crash takes nothing else with it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    stopping = threading.Event()

    def work(experiment: Experiment, folder: Path) -> str | None:
        for _ in range(1 + RETRIES):
            done = subprocess.run(
                [sys.executable, "-m", "irlkit.sweep.worker"],
                input=json.dumps([asdict(experiment), str(folder)]),
                env={**os.environ, "OMP_NUM_THREADS": str(threads)},
                stderr=subprocess.PIPE, text=True, errors="replace", check=False,
            )  # fmt: skip
            # A negative status is a signal: the worker was lost, and the run itself may be fine.
            if done.returncode >= 0 or stopping.wait(1):
                break
        if done.returncode:
            return (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        return None

    pool = ThreadPoolExecutor(workers or max(1, (cores or 1) // threads))
    try:
        names = {pool.submit(work, *job): name for name, job in jobs.items()}
        for future in as_completed(names):
            yield names[future], future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def on_ray(
    jobs: Jobs, workers: int | None, threads: int, address: str
) -> Iterator[tuple[str, str | None]]:
    """One Ray task for each run, on a cluster that is already running."""
    if address == "local":
        # Ray would start a cluster that listens on the network and probes for a cloud provider.
        raise ValueError("Give the address of a running cluster, or none to use local processes.")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = optional("ray", "ray")
    from irlkit.sweep.worker import work

    connected = ray.is_initialized()
    if not connected:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    try:
        task: Any = ray.remote(num_cpus=threads, max_retries=RETRIES, max_calls=1)(work)
        waiting = list(jobs.items())
        names: dict[Any, str] = {}
        while waiting or names:
            while waiting and len(names) < (workers or len(jobs)):
                name, (experiment, folder) = waiting.pop(0)
                names[task.remote(experiment, folder, Path.cwd())] = name
            [ref], _ = ray.wait(list(names))
            try:
                ray.get(ref)
            except ray.exceptions.RayError as error:
                yield names.pop(ref), str(getattr(error, "cause", error))
            else:
                yield names.pop(ref), None
    finally:
        if not connected:
            ray.shutdown()
