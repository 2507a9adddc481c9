"""The linear system behind a Markov chain's discounted values, in linear memory."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import bicgstab, spsolve

from irlkit.core.types import Array

#: Up to this many states a factorisation is cheap. A large, well-connected chain's takes hours.
DIRECT_STATES = 1000


def solve_discounted(matrix: Any, b: Array, gamma: float) -> Array:
    """The x for which ``matrix`` x = b, where ``matrix`` is a sparse I − γP or its transpose."""
    if len(b) <= DIRECT_STATES:
        return np.asarray(spsolve(matrix, b))
    # BiCGSTAB is quick where the chain mixes fast, but breaks down on corridors and on tiny b.
    scale = abs(b).max() or 1.0
    with np.errstate(all="ignore"):
        x: Array = scale * bicgstab(matrix, b / scale, rtol=1e-14, maxiter=100)[0]
        if not abs(b - matrix @ x).max() < scale:
            x = b.copy()
    # Each sweep of x ← b + γ P x shrinks what error is left by γ, so this many reach rounding.
    for _ in range(round(40 / (1 - gamma))):
        residual = b - matrix @ x
        if abs(residual).max() <= 1e-12 * scale:
            break
        x += residual
    return x
