"""Checks of the arguments that the tabular methods share."""

import math
from typing import Any

import numpy as np

from irlkit.core.types import Array

#: Probabilities made in float32 sum to 1 only this closely.
ROUNDING = 1e-5


def number(name: str, value: float, most: float = math.inf, *, positive: bool = False) -> float:
    """Return ``value`` if it is finite and from 0 to ``most``, or raise ``ValueError``."""
    if not (math.isfinite(value) and 0 <= value <= most) or (positive and value == 0):
        low = "above 0" if positive else "at least 0"
        high = "finite" if most == math.inf else f"at most {most}"
        raise ValueError(f"{name} must be {low} and {high}, got {value!r}.")
    return float(value)


def indices(name: str, values: Any, size: int) -> Array:
    """Return ``values`` as a vector of integers below ``size``, or raise ``ValueError``."""
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} must be a vector of integers, got {array.dtype} of shape {array.shape}."
        )
    outside = array[(array < 0) | (array >= size)]
    if outside.size:
        raise ValueError(f"{name} must be from 0 to {size - 1}, got {outside[0]}.")
    return array.astype(np.int64)


def distributions(name: str, values: Any) -> Array:
    """Return a float copy of ``values``, whose last axis must hold probabilities."""
    array = np.array(values, np.float64)
    totals = array.sum(axis=-1, keepdims=True)
    if not ((array >= 0).all() and (abs(totals - 1) <= ROUNDING).all()):
        raise ValueError(f"{name} must be probabilities: not negative, and with a sum of 1.")
    array /= totals
    return array
