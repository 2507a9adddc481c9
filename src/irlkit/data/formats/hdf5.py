"""HDF5: D4RL's flat layout, or one group an episode."""

import math
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from irlkit.core.extras import optional
from irlkit.core.task import Task
from irlkit.data.arrays.columns import split_tree
from irlkit.data.episode import Episode
from irlkit.data.rows import Lazy, Rows

CACHE_BYTES = 64 * 2**20
#: Datasets of up to this many bytes are read at once, since opening them again would cost more.
SMALL = 2**15


def read(path: Path, task: Task | None, opened: ExitStack) -> list[Episode]:
    """The episodes of a plain HDF5 file."""
    return split_tree(open_tree(path, opened), task)


def open_tree(path: Path, opened: ExitStack) -> dict[str, Any]:
    """The file as nested dictionaries of rows, which can be read until ``opened`` closes."""
    file = opened.enter_context(
        optional("h5py", "formats").File(path, "r", rdcc_nbytes=CACHE_BYTES)
    )
    return _Tree(file).group(file.id, b"")


class _Tree:
    """Uses h5py's low-level calls, since its objects cost more than reading a short episode."""

    def __init__(self, file: Any) -> None:
        self.h5py, self.file = optional("h5py", "formats"), file
        self.room = CACHE_BYTES
        # Each open dataset keeps a cache of its own, so only a few stay open.
        self.dataset = lru_cache(maxsize=4)(file.__getitem__)

    def group(self, group: Any, path: bytes) -> dict[str, Any]:
        h5py, tree, names = self.h5py, dict[str, Any](), list[bytes]()
        group.links.iterate(names.append)
        for name in names:
            key, place = name.decode(errors="replace"), path + b"/" + name
            if group.links.get_info(name).type == h5py.h5l.TYPE_EXTERNAL:
                raise ValueError(f"{key!r} links to another file. Copy its data into this one.")
            node = h5py.h5o.open(group, name)
            if isinstance(node, h5py.h5g.GroupID):
                tree[key] = self.group(node, place)
            elif isinstance(node, h5py.h5d.DatasetID):
                tree[key] = self.rows(place, node)
        return tree

    def rows(self, place: bytes, node: Any) -> Rows:
        shape, dtype = node.shape, node.dtype
        if not shape:
            return np.asarray(self.dataset(place)[()])
        if dtype.kind in "biuf" and 0 < math.prod(shape) * dtype.itemsize <= min(SMALL, self.room):
            whole, everything = np.zeros(shape, dtype), self.h5py.h5s.ALL
            # A dataset that cannot be read is an error only if it is needed.
            with suppress(OSError):
                node.read(everything, everything, whole)
                self.room -= whole.nbytes
                return whole
        return Lazy(shape, dtype, lambda start, stop: self.dataset(place)[start:stop])
