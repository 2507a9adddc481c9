"""Arrow files, memory-mapped, with their nested lists as arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from irlkit.core.extras import optional
from irlkit.core.types import Array
from irlkit.data.formats.errors import damage
from irlkit.data.rows import Lazy


def open_table(path: Path, *, stream: bool) -> Any:
    """The table in a file of Arrow's stream format, or of its file format."""
    pa = optional("pyarrow", "formats")
    with damage(pa.ArrowException, UnicodeError), pa.memory_map(str(path)) as source:
        table = (pa.ipc.open_stream if stream else pa.ipc.open_file)(source).read_all()
        # Offsets that point outside the file would crash the process.
        table.validate(full=True)
    return table


def arrow_rows(column: Any) -> Any:
    """An Arrow array as rows, or as a dictionary of them if it holds structs."""
    pa = optional("pyarrow", "formats")
    if pa.types.is_struct(column.type):
        parts = zip(column.type, column.flatten(), strict=True)
        return {field.name: arrow_rows(part) for field, part in parts}
    if not isinstance(column, pa.ChunkedArray):
        # A view of the file, which costs no memory.
        return _to_numpy(column)
    first = _to_numpy(column[:1])
    shape = (len(column), *first.shape[1:])
    return Lazy(shape, first.dtype, lambda start, stop: _to_numpy(column[start:stop], shape[1:]))


def _to_numpy(values: Any, row_shape: tuple[int, ...] | None = None) -> Array:
    pa = optional("pyarrow", "formats")
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    shape, regular = [len(values)], True
    while not values.null_count and hasattr(values, "value_lengths"):
        widths = values.value_lengths().to_numpy()
        shape.append(int(widths[0]) if len(widths) else 0)
        regular &= not np.count_nonzero(widths != shape[-1])
        values = values.flatten()
    if values.null_count or not regular or row_shape not in (None, tuple(shape[1:])):
        raise ValueError("Its rows have missing values, or differ in shape.")
    array: Array = values.to_numpy(zero_copy_only=False)
    return array.reshape(shape)
