"""Which runs a sweep holds, and what their folders are called."""

import re
from copy import deepcopy
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

from irlkit.core.types import Json
from irlkit.experiments.spec import Experiment, assign, build, read_toml

MAX_RUNS = 10_000


def grid(base: Experiment | Json, **axes: list[Any]) -> dict[str, Experiment]:
    """One experiment for each combination of the ``axes``, by the name of its folder.

    An axis is a field of :class:`Experiment`, or a dotted path such as ``config.learning_rate``.
    """
    runs: dict[str, Experiment] = {}
    for name, values in axes.items():
        if isinstance(values, str) or not isinstance(values, list | tuple | range) or not values:
            raise ValueError(f"The axis {name} must be a list of values, got {values!r}.")
    for combination in product(*axes.values()):
        settings = asdict(base) if isinstance(base, Experiment) else deepcopy(base)
        labels = []
        for path, value in zip(axes, combination, strict=True):
            assign(settings, path, value)
            labels.append(re.sub(r"[^\w.=+-]+", "_", f"{path.split('.')[-1]}={value}"))
        _add(runs, ",".join(labels) or "run", build(Experiment, settings))
    return runs


def read_sweep(path: str | Path) -> dict[str, Experiment]:
    """Read a TOML file: an experiment's fields, and one or several named ``grid`` tables.

    ``[grid]`` holds axes. ``[grid.<name>]`` is a grid of its own, in the folder ``<name>``. In
    either, a list is an axis and any other value overrides a field.
    """
    base = read_toml(path)
    tables = base.pop("grid", {})
    named = all(isinstance(t, dict) for t in tables.values()) and not {"config"} & set(tables)
    runs: dict[str, Experiment] = {}
    for group, table in tables.items() if tables and named else [("", tables)]:
        if not re.fullmatch(r"[\w-]*", group):
            raise ValueError(f"A grid's name may hold letters, digits, _ and -, not {group!r}.")
        settings, axes = deepcopy(base), {}
        for key, value in _leaves(table):
            if isinstance(value, list):
                axes[key] = value
            else:
                assign(settings, key, value)
        for name, experiment in grid(settings, **axes).items():
            _add(runs, f"{group}/{name}".lstrip("/"), experiment)
    return runs


def _leaves(table: Json, prefix: str = "") -> list[tuple[str, Any]]:
    return [
        leaf
        for key, value in table.items()
        for leaf in (
            _leaves(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else [(prefix + key, value)]
        )
    ]


def _add(runs: dict[str, Experiment], name: str, experiment: Experiment) -> None:
    if name in runs:
        raise ValueError(f"Two runs of the sweep would share the folder {name!r}.")
    if len(runs) == MAX_RUNS:
        raise ValueError(f"A sweep holds at most {MAX_RUNS:,} runs.")
    runs[name] = experiment
