"""Arrays that stay in their file until a slice of them is read."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from irlkit.core.types import Array

CHUNK_BYTES = 8 * 2**20


class Rows(Protocol):
    """An array, or anything else that reads a slice of its rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Array: ...


def row_bytes(rows: Rows) -> int:
    """The size of one row."""
    return math.prod(rows.shape[1:]) * rows.dtype.itemsize


def chunks(rows: Rows) -> Iterator[tuple[int, Array]]:
    """Each chunk with the number of its first row. The order suits a compressed stream."""
    size = max(1, CHUNK_BYTES // max(1, row_bytes(rows)))
    for start in range(0, len(rows), size):
        yield start, rows[start : start + size]


def require_finite(chunk: Array, start: int, what: str) -> None:
    """Raise ``ValueError`` for a row that is not all numbers, which ``what`` and its index name."""
    if chunk.dtype.names:
        for name in chunk.dtype.names:
            require_finite(chunk[name], start, what)
    elif chunk.dtype.kind not in "biuf":
        raise ValueError(f"Observations must be numbers, not {chunk.dtype}.")
    elif chunk.dtype.kind == "f" and not (finite := np.isfinite(chunk)).all():
        raise ValueError(f"{what} {start + np.argwhere(~finite)[0, 0]} holds NaN or infinity.")


@dataclass(frozen=True)
class Lazy:
    """Rows that ``read(start, stop)`` fetches."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int, int], Array]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice, /) -> Array:
        start, stop, _ = rows.indices(len(self))
        if start >= stop:
            return np.empty((0, *self.shape[1:]), self.dtype)
        return self.read(start, stop)


def span(rows: Rows, start: int, stop: int, then: Rows | None = None) -> Lazy:
    """``rows[start:stop]``, followed by the last of those rows in ``then``, if that is given."""
    count = stop - start

    def read(a: int, b: int) -> Array:
        part = rows[start + a : start + min(b, count)]
        return part if then is None or b <= count else np.concatenate([part, then[stop - 1 : stop]])

    dtype = rows.dtype if then is None else np.result_type(rows.dtype, then.dtype)
    return Lazy((count + (then is not None), *rows.shape[1:]), dtype, read)


def as_rows(values: Any) -> Rows:
    """Rows from anything like an array. A dictionary of them becomes a structured array."""
    if isinstance(values, Lazy):
        return values
    if not isinstance(values, Mapping):
        return np.asarray(values)
    parts = {key: as_rows(values[key]) for key in sorted(values)}
    counts = {key: len(part) if part.shape else 0 for key, part in parts.items()}
    if len(set(counts.values())) != 1:
        raise ValueError(f"The parts of a dictionary need one length, but have {counts}.")
    dtype = np.dtype([(key, part.dtype, part.shape[1:]) for key, part in parts.items()])

    def read(start: int, stop: int) -> Array:
        batch = np.empty(stop - start, dtype)
        for key, part in parts.items():
            batch[key] = part[start:stop]
        return batch

    return Lazy((max(counts.values()),), dtype, read)
