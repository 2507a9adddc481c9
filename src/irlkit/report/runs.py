"""Finding run folders, and grouping those that differ only in seed."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from irlkit.core.task import Task
from irlkit.core.types import Json, Metrics
from irlkit.loop.run_folder import CONFIG, METRICS, read_config, read_metrics
from irlkit.storage.atomic import PathLike

Folders: TypeAlias = PathLike | Sequence[PathLike]


@dataclass(frozen=True)
class Run:
    """A run folder, read."""

    path: Path
    #: The path from the folder that holds all the report's runs.
    name: str
    task: Task
    #: The config, under dotted names.
    settings: Json
    metrics: list[Metrics]


def read_groups(runs: Folders | Mapping[str, Folders]) -> dict[str, list[Run]]:
    """Runs by label. A mapping gives the groups itself."""
    given = runs if isinstance(runs, Mapping) else {"": runs}
    paths = {str(label): _find(folders) for label, folders in given.items()}
    if not paths or not all(paths.values()):
        raise ValueError("There are no runs to report on.")
    root = Path(os.path.commonpath([path.parent for found in paths.values() for path in found]))
    groups = {label: [_read(path, root) for path in found] for label, found in paths.items()}
    if isinstance(runs, Mapping):
        return groups
    labelled: dict[str, list[Run]] = {}
    for seeds in _by_settings(groups[""]):
        label, copies = _label(seeds), 1
        while label in labelled:
            copies += 1
            label = f"{_label(seeds)} ({copies})"
        labelled[label] = seeds
    return labelled


def _find(folders: Folders) -> list[Path]:
    found: list[Path] = []
    for folder in [folders] if isinstance(folders, str | os.PathLike) else folders:
        path = Path(folder).resolve()
        if not path.is_dir():
            raise FileNotFoundError(f"{folder} is not a folder.")
        inside = [path] if (path / CONFIG).exists() else sorted(_runs_under(path))
        if not inside:
            raise ValueError(f"{folder} holds no run: it has no {CONFIG}, nor a folder with a run.")
        found += inside
    return list(dict.fromkeys(found))


def _runs_under(path: Path) -> Iterator[Path]:
    # Other programs' folders have a config.json too.
    return (log.parent for log in path.rglob(METRICS) if log.with_name(CONFIG).exists())


def _read(path: Path, root: Path) -> Run:
    config = read_config(path)
    try:
        task = Task.from_json(config["env"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path / CONFIG} does not describe an environment ({error}).") from error
    spaces = {key: str(getattr(task, key)) for key in ("observation_space", "action_space")}
    settings = dict(_flatten(config | {"env": config["env"] | spaces}))
    del settings["version"]
    metrics = read_metrics(path) if (path / METRICS).exists() else []
    return Run(path, path.relative_to(root).as_posix(), task, settings, metrics)


def _flatten(tree: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _by_settings(runs: list[Run], same_weights: bool = False) -> list[list[Run]]:
    """An encoder's weights may follow from the seed, so they count only where a seed repeats."""
    alike: dict[str, list[Run]] = {}
    for run in runs:
        kept = {k: v for k, v in run.settings.items() if not re.search(r"(^|\.)seed$|^versions", k)}
        if not same_weights:
            kept["encoder"] = str(kept.get("encoder")).partition(" ")[0]
        alike.setdefault(json.dumps(kept, sort_keys=True), []).append(run)
    groups = []
    for group in alike.values():
        repeats = len({str(run.settings.get("seed")) for run in group}) < len(group)
        groups += _by_settings(group, True) if repeats and not same_weights else [group]
    return groups


def _label(seeds: list[Run]) -> str:
    """The folders' name without its seed, or the method's where they share no name."""
    if len(seeds) == 1:
        return seeds[0].name
    stems = {re.sub(r"[-_/,. ]*(seed[-_=]?)?\d+$", "", run.name) for run in seeds}
    return (stems.pop() if len(stems) == 1 else "") or str(seeds[0].settings.get("method"))
