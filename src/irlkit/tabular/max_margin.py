"""Apprenticeship learning by matching feature expectations."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import nnls

from irlkit.core.config import count
from irlkit.core.types import Array
from irlkit.tabular import checks
from irlkit.tabular.exact import occupancy
from irlkit.tabular.inverse import ConvergenceWarning, Expert, Features, Fit, is_policy, read, tally
from irlkit.tabular.mdp import MDP
from irlkit.tabular.planning import optimal_q
from irlkit.tabular.tables import TabularPolicy, greedy


def max_margin_irl(
    mdp: MDP,
    expert: Expert,
    features: Any = None,
    *,
    tolerance: float = 0.01,
    iterations: int = 500,
) -> Fit:
    """Match the feature expectations μ = E Σ γ^t φ of episodes or a policy (Abbeel and Ng 2004).

    Each round finds the w with ‖w‖₂ ≤ 1 that maximises the margin min_j w · (μ_E − μ_j) over the
    policies so far, and adds the policy that is optimal for it. It stops when that policy narrows
    the margin by less than ``tolerance``.

    The result's policy has the occupancy of the mixture of policies that lies closest to μ_E. Its
    reward is the w whose own policy lies closest, and need not resemble the expert's reward.
    """
    tolerance = checks.number("tolerance", tolerance, positive=True)
    iterations, phi = count("iterations", iterations), Features(mdp, features)
    target = phi.total(_expert_occupancy(mdp, expert))
    q = np.zeros(mdp.shape)
    visits = [occupancy(mdp, np.full(mdp.shape, 1 / mdp.num_actions))]
    gaps, mixture = [target - phi.total(visits[0])], np.ones(1)
    closest, best_weights, best_q = np.inf, np.zeros(phi.size), q
    for _ in range(iterations):
        # By duality, the widest margin points along the shortest mixture of the gaps.
        shortest = mixture @ np.array(gaps)
        if (margin := np.linalg.norm(shortest)) <= tolerance:
            break
        weights = shortest / margin
        q = optimal_q(mdp, phi.rewards(weights), q)
        visits.append(occupancy(mdp, greedy(q)))
        gaps.append(target - phi.total(visits[-1]))
        if (distance := float(np.linalg.norm(gaps[-1]))) < closest:
            closest, best_weights, best_q = distance, weights, q
        mixture = _shortest_mixture(np.array(gaps))
        # Sampled expectations can lie beyond every policy's, and then the margin stays above 0.
        if margin - weights @ gaps[-1] <= tolerance:
            break
    else:
        message = f"The margin is still {margin:.3g} after {iterations} iterations. Allow more."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)

    mixed = np.tensordot(mixture, visits, 1)
    totals = mixed.sum(axis=1, keepdims=True)
    policy = np.divide(mixed, totals, out=greedy(best_q), where=totals > 1e-12)
    return Fit(phi.reward(best_weights), TabularPolicy(policy), best_weights)


def _expert_occupancy(mdp: MDP, expert: Any) -> Array:
    if is_policy(expert):
        return occupancy(mdp, expert)
    episodes = read(mdp, expert)
    lost = np.mean([0 if e.terminated else mdp.gamma ** len(e) for e in episodes])
    if lost > 0.05:
        warnings.warn(
            f"Time-outs cut off {lost:.0%} of the episodes' discounted weight, which biases the "
            "feature expectations. Record longer episodes, or lower gamma.",
            stacklevel=3,
        )
    return tally(mdp, episodes, mdp.gamma) / len(episodes)


def _shortest_mixture(points: Array) -> Array:
    """The convex weights on the rows of ``points`` that give the shortest vector."""
    # The row of ones only sets the scale: any solution is a multiple of the one that sums to 1.
    system = np.vstack([points.T, np.ones(len(points))])
    weights: Array = nnls(system, np.append(np.zeros(points.shape[1]), 1.0))[0]
    return weights / float(weights.sum())
