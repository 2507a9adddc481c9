"""NumPy's ``.npz``, streamed from the archive: ``numpy.load`` reads each array whole."""

import math
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from irlkit.core.task import Task
from irlkit.core.types import Array
from irlkit.data.arrays import columns
from irlkit.data.arrays.names import role_of
from irlkit.data.episode import Episode, require_within
from irlkit.data.formats import imitation
from irlkit.data.formats.errors import PICKLE, damage
from irlkit.data.rows import Lazy, Rows

SKIP_BYTES = 2**16


def read(path: Path, task: Task | None, opened: ExitStack) -> list[Episode]:
    """Keys such as ``observations/position`` are the parts of a Dict observation."""
    archive = opened.enter_context(zipfile.ZipFile(path))
    members = [info for info in archive.infolist() if info.filename.endswith(".npy")]
    if not members:
        if any(name.endswith(".pkl") for name in archive.namelist()):
            raise ValueError(f"It holds {PICKLE}")
        raise ValueError("It is an archive with no NumPy arrays. (A spreadsheet must be CSV.)")
    named: dict[str, Any] = {}
    pickled = []
    for info in members:
        key = info.filename.removesuffix(".npy")
        rows = _array(archive, info, opened)
        if rows.dtype.hasobject:
            pickled.append(key)
            continue
        *parents, leaf = key.split("/")
        group = named
        for parent in parents:
            group = group.setdefault(parent, {})
        group[leaf] = rows
    # Objects that are not needed, such as "infos", are left unread.
    for key in pickled:
        if role_of(key.split("/")[0]) or "observations" not in map(role_of, named):
            raise ValueError(f"Its array {key!r} holds Python objects. That is {PICKLE}")
    if {"obs", "acts", "indices", "terminal"} <= set(named):
        named = imitation.npz_columns(named)
    return columns.split_tree(named, task)


def _array(archive: zipfile.ZipFile, info: zipfile.ZipInfo, opened: ExitStack) -> Rows:
    stream = opened.enter_context(archive.open(info))
    with damage(ValueError):
        first = npy.read_magic(stream) == (1, 0)
        header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, fortran, dtype = header(stream)
    offset, row = stream.tell(), math.prod(shape[1:]) * dtype.itemsize
    size = math.prod(shape) * dtype.itemsize

    def advance(place: int) -> None:
        # The archive checks its CRC only if every byte is read, so nothing is sought past.
        while skip := min(place - stream.tell(), SKIP_BYTES):
            if not stream.read(skip):
                raise EOFError(info.filename)

    def finish(error: object, *_: object) -> None:
        if error is None and stream.tell() > offset:
            advance(info.file_size)

    def read(start: int, stop: int) -> Array:
        if (place := offset + start * row) < stream.tell():
            stream.seek(0)
        advance(place)
        return np.frombuffer(stream.read((stop - start) * row), dtype).reshape(-1, *shape[1:])

    if dtype.hasobject:
        return Lazy(shape, dtype, read)
    if offset + size != info.file_size:
        raise EOFError(f"{info.filename} should hold {size} bytes, not {info.file_size - offset}")
    if fortran or not (shape and size):
        what = f"bytes in Fortran order in {info.filename} (use numpy.ascontiguousarray)"
        require_within(size, columns.MAX_COLUMN_BYTES, what)
        return np.frombuffer(stream.read(), dtype).reshape(shape, order="F" if fortran else "C")
    opened.push(finish)
    return Lazy(shape, dtype, read)
