"""Arrays that move to disk when they are large."""

import math
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from irlkit.core.types import Array

MAX_BYTES_IN_MEMORY = 512 * 2**20


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An empty array. Above 512 MiB it maps a nameless file in the temporary folder."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= MAX_BYTES_IN_MEMORY:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.dtype(dtype), "w+", shape=shape))
