"""Minari datasets. They are read without Minari, which may make the environment a file names."""

import io
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image

from irlkit.core.extras import optional
from irlkit.core.spaces import as_env_form
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Array, Json
from irlkit.data.arrays.columns import split_groups
from irlkit.data.demos import Demos, require_demos
from irlkit.data.formats.arrow import arrow_rows, open_table
from irlkit.data.formats.errors import damage
from irlkit.data.formats.hdf5 import open_tree
from irlkit.data.rows import Lazy
from irlkit.storage.atomic import PathLike

MAIN_FILE = "main_data.hdf5"
PER_STEP = ("actions", "rewards", "terminations", "truncations")


def find(path: Path) -> Path | None:
    """The ``data`` folder, if ``path`` is a dataset, that folder or its HDF5 file."""
    folders = [path.parent] if path.name == MAIN_FILE else [path / "data", path]
    return next((folder for folder in folders if (folder / "metadata.json").is_file()), None)


def read(folder: Path, task: Task | None, opened: ExitStack) -> Demos:
    """The demonstrations in a dataset's ``data`` folder."""
    with damage(ValueError):
        metadata = dict(json.loads((folder / "metadata.json").read_bytes()))
        spaces = {
            x: json.loads(metadata.get(f"{x}_space", "{}")) for x in ("observation", "action")
        }
    ours, form = metadata.get("irlkit", {}), metadata.get("data_format", "hdf5")
    if form not in ("hdf5", "arrow"):
        raise ValueError(f"Minari's hdf5 and arrow formats can be read, but this is {form!r}.")
    tree = open_tree(folder / MAIN_FILE, opened) if form == "hdf5" else None
    groups = {}
    for i in range(metadata["total_episodes"]):
        stored = _arrow_episode(folder / str(i)) if tree is None else tree[f"episode_{i}"]
        named = {key: stored[key] for key in ("observations", *PER_STEP)}
        for name, space in spaces.items():
            named[f"{name}s"] = _decode(named[f"{name}s"], space)
        if not ours.get("rewards", True):
            del named["rewards"]
        groups[f"Episode {i}"] = named
    if not ours:
        return Demos.from_foreign(split_groups(groups, task), task)
    made_for = Task.from_json(ours["task"])
    demos = Demos(split_groups(groups, made_for), made_for)
    return demos.for_env(task) if task else demos


def export_minari(
    demos: Demos,
    path: PathLike,
    env: AnyEnv | Task | None = None,
    *,
    dataset_id: str | None = None,
    data_format: Literal["hdf5", "arrow"] = "hdf5",
) -> None:
    """Write ``demos`` without loss as a Minari dataset, in the new folder ``path``.

    Args:
        demos: They need actions. Missing rewards are written as NaN.
        path: ``minari.load_dataset`` finds it at ``$MINARI_DATASETS_PATH/<dataset_id>``.
        env: Gives the spaces, if the demonstrations were made without an environment.
        dataset_id: By default the folder's name, with ``-v0`` added if it has no version.
        data_format: How Minari stores the episodes.
    """
    target, env = Path(path).expanduser(), getattr(demos, "task", None) if env is None else env
    if env is None:
        raise ValueError("Minari needs the spaces: call export_minari(demos, path, env).")
    demos, task = require_demos(demos, env), Task.of(env)
    if not demos.has_actions:
        raise ValueError("Minari needs actions. Save state-only demonstrations with irlkit.save.")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise FileExistsError(f"{target} already exists. Give the path of a new folder.")
    minari, storages = (
        optional("minari", "formats"),
        optional("minari.dataset.minari_storage", "formats"),
    )
    optional("pyarrow" if data_format == "arrow" else "h5py", "formats")
    dataset_id = dataset_id or re.sub(r"(-v\d+)?$", lambda m: m[1] or "-v0", target.name, count=1)
    if not re.fullmatch(r"([-\w]+/)*[-\w]+-v\d+", dataset_id):
        raise ValueError(f"dataset_id must look like 'name-v0', got {dataset_id!r}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
        partial = Path(scratch).resolve() / "dataset"
        partial.mkdir()
        spaces = task.observation_space, task.action_space
        storage = storages.MinariStorage.new(
            partial / "data", *spaces, data_format=data_format, jpeg_encoding=False
        )
        storage.update_episodes(_buffers(demos))
        ours = {"task": task.to_json(), "rewards": demos.returns is not None}
        storage.update_metadata(
            {"dataset_id": dataset_id, "minari_version": minari.__version__, "irlkit": ours}
        )
        partial.replace(target)


def _buffers(demos: Demos) -> Iterator[Any]:
    buffer = optional("minari.data_collector", "formats").EpisodeBuffer
    for i, episode in enumerate(demos):
        last = np.arange(len(episode)) == len(episode) - 1
        yield buffer(
            id=i,
            observations=as_env_form(episode.observations),
            actions=episode.actions,
            rewards=np.full(len(episode), np.nan) if episode.rewards is None else episode.rewards,
            terminations=last & episode.terminated,
            truncations=last & (not episode.terminated),
            infos={},
        )


def _arrow_episode(folder: Path) -> dict[str, Any]:
    parts = sorted(folder.glob("part-*.arrow"), key=lambda p: (len(p.name), p.name))
    if not parts:
        raise EOFError(f"{folder} has no Arrow file")
    table = optional("pyarrow", "formats").concat_tables(
        open_table(part, stream=False) for part in parts
    )
    # The columns with one row a step are padded to the length of the observations.
    named = {key: arrow_rows(table[key][:-1]) for key in PER_STEP}
    return {"observations": arrow_rows(table["observations"]), **named}


def _decode(rows: Any, space: Json) -> Any:
    """Undo Minari's flattening (in Arrow) and its JPEG encoding (of images, by default)."""
    if isinstance(rows, dict):
        parts = space["subspaces"] if space.get("type") == "Dict" else {}
        return {key: _decode(part, parts.get(key, {})) for key, part in rows.items()}
    shape = tuple(
        space.get("shape", np.shape(space["nvec"]) if "nvec" in space else rows.shape[1:])
    )
    if rows.shape[1:] == shape:
        return rows
    if not rows.dtype.hasobject and np.prod(rows.shape[1:]) == np.prod(shape):
        return Lazy((len(rows), *shape), rows.dtype, lambda a, b: rows[a:b].reshape(-1, *shape))

    def decompress(start: int, stop: int) -> Array:
        images = (Image.open(io.BytesIO(bytes(x)), formats=["JPEG"]) for x in rows[start:stop])
        return np.stack([np.asarray(image).reshape(shape) for image in images])

    return Lazy((len(rows), *shape), np.dtype(np.uint8), decompress)
