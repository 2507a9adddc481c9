"""Arrays that move to disk when they are large."""

import math
import shutil
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from irlkit.core.types import Array

MAX_BYTES_IN_MEMORY = 512 * 2**20


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An empty array. Above 512 MiB it maps a nameless file in the temporary folder."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= MAX_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    # Writing to a mapped file on a full disk kills the process without a message.
    folder = tempfile.gettempdir()
    if size > (free := shutil.disk_usage(folder).free):
        raise ValueError(
            f"There are {size:,} bytes of frames, and the free space in {folder} is {free:,}. "
            "TMPDIR chooses the folder."
        )
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.dtype(dtype), "w+", shape=shape))
