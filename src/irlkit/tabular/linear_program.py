"""Inverse RL as a linear program."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from irlkit.tabular import checks
from irlkit.tabular.inverse import ConvergenceWarning, Features, Fit, is_policy
from irlkit.tabular.mdp import MDP, PolicyLike
from irlkit.tabular.planning import Solution, optimal_q

#: How much more a margin counts while it is below the one asked for.
TIE_WEIGHT = 1000.0


def linear_program_irl(
    mdp: MDP,
    policy: PolicyLike,
    features: Any = None,
    *,
    penalty: float = 0.0,
    margin: float = 0.01,
) -> Fit:
    """The reward under which ``policy`` is optimal by the widest margins (Ng and Russell 2000).

    Maximise Σ_s min_a [Q(s, π(s)) − Q(s, a)] − λ ‖w‖₁, with no margin below 0 and |w| ≤ 1. Here
    π(s) is the expert's most likely action, a is any action that differs from it in its effect,
    and λ is ``penalty``, which makes the weights sparse.

    That program leaves ties in some states to widen the margins of others, and a policy that is
    optimal for its reward can then be far from the expert's. So this one first brings every
    margin that it can up to ``margin``. With ``margin=0`` it is the paper's.
    """
    if not is_policy(policy):
        raise TypeError("linear_program_irl needs a policy for every state, not episodes.")
    penalty, phi = checks.number("penalty", penalty), Features(mdp, features)
    margin = checks.number("margin", margin)
    states, actions = mdp.shape
    owner = np.arange(states).repeat(actions)
    chosen = np.arange(states) * actions + mdp.probabilities(policy).argmax(axis=1)
    effects = sparse.hstack([mdp.transitions, phi.matrix], format="csr")
    rivals = np.flatnonzero(abs(effects - effects[chosen[owner]]).sum(axis=1) > 1e-12)

    # The variables are w⁺, w⁻, V, each state's least margin, and each rival's lead up to
    # ``margin``. With V among them, and not eliminated by an inverse, the program stays sparse.
    own = sparse.eye_array(states, format="csr")[owner]
    advantage = sparse.hstack(
        [phi.matrix, -phi.matrix, mdp.gamma * mdp.transitions - own], format="csr"
    )
    contested, size = np.isin(np.arange(states), owner[rivals]), len(rivals)
    sizes = [2 * phi.size, states, states, size]
    costs = np.repeat([penalty, 0, 0, -TIE_WEIGHT], sizes)
    costs[sum(sizes[:2]) : sum(sizes[:3])] -= contested
    result = linprog(
        costs,
        A_ub=sparse.block_array(
            [
                [advantage[rivals], own[rivals], None],
                [advantage[rivals], None, sparse.eye_array(size)],
            ]
        ),
        b_ub=np.zeros(2 * size),
        A_eq=sparse.hstack([advantage[chosen], sparse.csr_array((states, states + size))]),
        b_eq=np.zeros(states),
        bounds=np.repeat([(0, 1), (-np.inf, np.inf), (0, np.inf), (0, margin)], sizes, axis=0),
    )
    if not result.success:
        raise RuntimeError(f"The linear program failed: {result.message}")
    if result.fun > -1e-9:
        warnings.warn(
            "No reward favours the expert's actions by any margin. Lower the penalty, or add "
            "features.",
            ConvergenceWarning,
            stacklevel=2,
        )
    weights = result.x[: phi.size] - result.x[phi.size : 2 * phi.size]
    solution = Solution.of(optimal_q(mdp, phi.rewards(weights)))
    return Fit(phi.reward(weights), solution.policy, weights)
