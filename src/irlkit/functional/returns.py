"""Returns, advantages and schedules over flat arrays of steps."""

import math
from typing import Literal, TypeAlias

import numpy as np

from irlkit.core.types import Array

Schedule: TypeAlias = Literal["constant", "linear", "cosine"]


def discounted_sums(x: Array, discount: float | Array, last: Array) -> Array:
    """y[t] = x[t] + discount · y[t+1], restarting after each ``last``. All arrays are ``(N,)``."""
    y, carry = x.astype(np.float64), np.where(last, 0.0, discount)
    # A doubling scan: log2(longest run) vector operations in place of N scalar ones.
    span = 1
    while span < len(y) and carry.any():
        y[:-span] += carry[:-span] * y[span:]
        carry[:-span] *= carry[span:]
        carry[-span:] = 0
        span *= 2
    return y.astype(np.float32)


def gae(
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    last: Array,
    gamma: float,
    lam: float,
) -> Array:
    """Generalised advantage estimates (Schulman et al. 2016). All arrays are ``(N,)``.

    A[t] = Σ_k (γλ)^k δ[t+k], with δ = r + γ (1 − terminated) V(s′) − V(s). The sum stops at
    ``last``, so a time-out bootstraps from V(s′) and nothing crosses into the next episode.
    """
    return vtrace(rewards, values, next_values, terminated, last, gamma, lam, 1.0)


def vtrace(
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    last: Array,
    gamma: float,
    lam: float,
    weights: float | Array,
) -> Array:
    """:func:`gae` for the steps of another policy, with importance ``weights`` ρ.

    A[t] = ρ[t] δ[t] + γλ min(ρ[t], 1) A[t+1], which is v − V(s) in Espeholt et al. (2018, eq. 1).
    """
    deltas = rewards + gamma * np.where(terminated, 0, next_values) - values
    return discounted_sums(weights * deltas, gamma * lam * np.minimum(weights, 1.0), last)


def require_discounting(gamma: float) -> None:
    """Raise ``ValueError`` if a reward that is earned for ever would have no finite sum."""
    if gamma >= 1:
        raise ValueError("Ending an episode has no finite value unless gamma is below 1.")


def decay(schedule: Schedule, remaining: float) -> float:
    """The factor on a rate when the share ``remaining`` of training is left."""
    if schedule == "cosine":
        return 0.5 - 0.5 * math.cos(math.pi * remaining)
    return remaining if schedule == "linear" else 1.0
