"""HDF5: D4RL's flat layout, or one group an episode."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from irlkit.core.task import Task
from irlkit.data.arrays.columns import split_tree
from irlkit.data.arrays.rows import Lazy
from irlkit.data.episode import Episode
from irlkit.data.formats.errors import optional

CACHE_BYTES = 64 * 2**20


def read(path: Path, task: Task | None, opened: ExitStack) -> list[Episode]:
    """The episodes of a plain HDF5 file."""
    return split_tree(open_tree(path, opened), task)


def open_tree(path: Path, opened: ExitStack) -> dict[str, Any]:
    """The file as nested dictionaries of rows, which can be read until ``opened`` closes."""
    file = opened.enter_context(optional("h5py").File(path, "r", rdcc_nbytes=CACHE_BYTES))
    # Each open dataset keeps a cache of its own, so only a few stay open.
    return _group(file, lru_cache(maxsize=4)(file.__getitem__))


def _group(group: Any, dataset: Callable[[str], Any]) -> dict[str, Any]:
    h5py, tree = optional("h5py"), dict[str, Any]()
    for key in group:
        if isinstance(group.get(key, getlink=True), h5py.ExternalLink):
            raise ValueError(f"{key!r} links to another file. Copy its data into this one.")
        node = group[key]
        if isinstance(node, h5py.Group):
            tree[key] = _group(node, dataset)
        elif isinstance(node, h5py.Dataset):
            tree[key] = _rows(node, dataset) if node.shape else np.asarray(node[()])
    return tree


def _rows(node: Any, dataset: Callable[[str], Any]) -> Lazy:
    name = node.name
    return Lazy(node.shape, node.dtype, lambda start, stop: dataset(name)[start:stop])
