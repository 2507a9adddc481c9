"""Values and occupancies of a fixed policy, by linear algebra."""

import numpy as np
from scipy import sparse

from irlkit.core.types import Array
from irlkit.functional.linear import solve_discounted
from irlkit.tabular.mdp import MDP, PolicyLike

#: Up to this many states, building sparse matrices costs more than a dense solve.
DENSE_STATES = 128


def policy_values(mdp: MDP, policy: PolicyLike) -> Array:
    """V = (I − γ P_π)⁻¹ r_π, of shape ``(S,)``."""
    probabilities = mdp.probabilities(policy)
    return solve(mdp, probabilities, (probabilities * mdp.rewards).sum(axis=1))


def expected_return(mdp: MDP, policy: PolicyLike) -> float:
    """The mean discounted return from the start distribution."""
    return float(mdp.start @ policy_values(mdp, policy))


def occupancy(mdp: MDP, policy: PolicyLike) -> Array:
    """d(s, a) = Σ_t γ^t Pr(s_t = s, a_t = a), of shape ``(S, A)``.

    It sums to 1 / (1 − γ), since the time after an episode is spent in its terminal state.
    """
    probabilities = mdp.probabilities(policy)
    visits: Array = solve(mdp, probabilities, mdp.start, transposed=True).clip(0)[:, None]
    return visits * probabilities


def solve(mdp: MDP, probabilities: Array, b: Array, *, transposed: bool = False) -> Array:
    """The x for which (I − γ P_π) x = b, or the same with the matrix transposed."""
    states, actions = mdp.shape
    if states <= DENSE_STATES:
        system = np.eye(states) - mdp.gamma * (probabilities[:, None] @ mdp.dense)[:, 0]
        return np.linalg.solve(system.T if transposed else system, b)

    pairs = np.arange(states * actions + 1)
    choose = sparse.csr_array((probabilities.ravel(), pairs[:-1], pairs[::actions]))
    matrix = sparse.eye_array(states, format="csr") - mdp.gamma * (choose @ mdp.transitions)
    matrix = matrix.T if transposed else matrix
    return solve_discounted(matrix, b, mdp.gamma)
