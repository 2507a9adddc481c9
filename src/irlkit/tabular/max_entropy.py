"""Maximum-likelihood inverse RL under the two maximum-entropy models."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from irlkit.core.config import count
from irlkit.core.types import Array
from irlkit.tabular import checks
from irlkit.tabular.exact import occupancy, solve
from irlkit.tabular.inverse import (
    ConvergenceWarning,
    Episodes,
    Expert,
    Features,
    Fit,
    is_policy,
    read,
    tally,
)
from irlkit.tabular.mdp import MDP
from irlkit.tabular.planning import (
    Solution,
    best_policy,
    best_values,
    optimal_q,
    without_final_entropy,
)


def max_causal_entropy_irl(
    mdp: MDP, expert: Expert, features: Any = None, *, penalty: float = 1e-5, iterations: int = 1000
) -> Fit:
    """Fit the soft-optimal policy to episodes or a policy (Ziebart, Bagnell and Dey 2010).

    Maximise mean log π(a|s) − λ ‖w‖² / 2 over the expert's steps, where λ is ``penalty`` and
    π(a|s) = exp(Q(s, a) − V(s)) comes from :func:`soft_value_iteration` on w · φ. Given a policy,
    steps are weighted by its occupancy, and the gradient is the gap in feature expectations,
    μ_E − μ_π. Episodes may be cut short anywhere without bias.
    """
    phi = Features(mdp, features)
    steps = _expert_steps(mdp, expert)
    steps /= steps.sum()
    # Σ steps · (Q − V) = Σ steps · r − sources · V. For an exact occupancy, sources is the start.
    sources = steps.sum(axis=1) - mdp.gamma * (mdp.transitions.T @ steps.ravel())
    q = np.zeros(mdp.shape)

    def loss(rewards: Array) -> tuple[float, Array]:
        nonlocal q
        q = optimal_q(mdp, rewards, q, temperature=1.0)
        policy = best_policy(q, 1.0)
        visits = solve(mdp, policy, sources, transposed=True)[:, None] * policy
        return float(np.sum(steps * (best_values(q, 1.0)[:, None] - q))), visits - steps

    weights = _minimise(loss, phi, penalty, iterations)
    q = optimal_q(mdp, phi.rewards(weights), q, temperature=1.0)
    return Fit(phi.reward(weights), Solution.of(q, 1.0).policy, weights)


def max_entropy_irl(
    mdp: MDP,
    demos: Episodes,
    features: Any = None,
    *,
    horizon: int | None = None,
    penalty: float = 1e-5,
    iterations: int = 1000,
) -> Fit:
    """Fit a distribution over whole paths to episodes (Ziebart et al. 2008).

    p(τ|s₀) = exp(Σ_t w · φ_t) Π_t P(s_t+1|s_t, a_t) / Z(s₀), with no discount. The gradient of the
    log-likelihood is the episodes' feature counts less the model's. It is averaged over steps,
    and λ ‖w‖² / 2 is subtracted, where λ is ``penalty``.

    Paths end in a terminal state or after ``horizon`` steps, by default the longest episode's. The
    result's policy is that of their first step. The model credits the agent with lucky transitions,
    so prefer :func:`max_causal_entropy_irl` where the dynamics are random.
    """
    phi, episodes = Features(mdp, features), read(mdp, demos)
    longest = max(len(episode) for episode in episodes)
    length = longest if horizon is None else count("horizon", horizon)
    if length < longest:
        raise ValueError(f"horizon is {length}, but an episode has {longest} steps.")
    steps = tally(mdp, episodes)
    # An episode that ended waits in its terminal state. One that was cut off is a shorter path.
    starts = np.zeros((length + 1, mdp.num_states))
    for episode in episodes:
        starts[length if episode.terminated else len(episode), episode.observations[0]] += 1
    steps, starts = steps / steps.sum(), starts / steps.sum()

    def loss(rewards: Array) -> tuple[float, Array]:
        log_z = _log_partitions(mdp, rewards, length)
        visits, here = np.zeros(mdp.shape), np.zeros(mdp.num_states)
        for left in range(length, 0, -1):
            ahead, outcomes = _look_ahead(mdp, log_z[left - 1])
            flow = (here + starts[left])[:, None] * best_policy(rewards + ahead, 1.0)
            visits += flow
            moved = flow.ravel().repeat(np.diff(mdp.transitions.indptr)) * outcomes
            here = np.asarray(np.bincount(mdp.transitions.indices, moved, mdp.num_states), float)
        return float(np.sum(starts * log_z) - np.sum(steps * rewards)), visits - steps

    weights = _minimise(loss, phi, penalty, iterations)
    rewards = phi.rewards(weights)
    q = rewards + _look_ahead(mdp, _log_partitions(mdp, rewards, length - 1)[-1])[0]
    return Fit(phi.reward(weights), Solution.of(q, 1.0).policy, weights)


def _expert_steps(mdp: MDP, expert: Any) -> Array:
    if not is_policy(expert):
        return tally(mdp, read(mdp, expert))
    return np.where(mdp.terminal[:, None], 0.0, occupancy(mdp, expert))


def _log_partitions(mdp: MDP, rewards: Array, horizon: int) -> Array:
    """log Z(s) with 0 to ``horizon`` steps left, of shape ``(horizon + 1, S)``."""
    rewards = without_final_entropy(mdp, rewards, 1.0)
    log_z = np.zeros((horizon + 1, mdp.num_states))
    for left in range(horizon):
        log_z[left + 1] = best_values(rewards + _look_ahead(mdp, log_z[left])[0], 1.0)
    return log_z


def _look_ahead(mdp: MDP, log_z: Array) -> tuple[Array, Array]:
    """log Σ P(s′|s, a) Z(s′), of shape ``(S, A)``, and each transition's share of its sum."""
    matrix = mdp.transitions
    firsts, sizes, ahead = matrix.indptr[:-1], np.diff(matrix.indptr), log_z[matrix.indices]
    top = np.maximum.reduceat(ahead, firsts)
    terms = matrix.data * np.exp(ahead - top.repeat(sizes))
    totals = np.add.reduceat(terms, firsts)
    return (top + np.log(totals)).reshape(mdp.shape), terms / totals.repeat(sizes)


def _minimise(
    loss: Callable[[Array], tuple[float, Array]], phi: Features, penalty: float, iterations: int
) -> Array:
    """The best weights for ``loss``, which maps r(s, a) to its value and its gradient."""
    penalty = checks.number("penalty", penalty)

    def objective(weights: Array) -> tuple[float, Array]:
        value, gradient = loss(phi.rewards(weights))
        decay = penalty * weights
        return value + float(decay @ weights) / 2, phi.total(gradient) + decay

    options = {"maxiter": count("iterations", iterations)}
    result = minimize(objective, np.zeros(phi.size), jac=True, method="L-BFGS-B", options=options)
    if not result.success:
        warnings.warn(
            f"The fit stopped after {result.nit} iterations with a gradient of "
            f"{abs(result.jac).max():.2g}. Allow more iterations, or raise the penalty.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return np.asarray(result.x)
