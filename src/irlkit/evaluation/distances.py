"""Distances between rewards that ignore what cannot change the order of policies."""

from collections.abc import Callable
from functools import partial

import numpy as np

from irlkit.core.config import count
from irlkit.core.protocols import Reward
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array
from irlkit.data.demos import Demos
from irlkit.evaluation.coverage import Coverage
from irlkit.evaluation.scoring import steps_of

#: A canonical reward this much smaller than the reward itself is float32's rounding error.
NEGLIGIBLE = 1e-6
DEFAULT_GAMMA = 0.99


def epic(
    a: Reward,
    b: Reward,
    coverage: Demos | Transitions,
    *,
    gamma: float | None = None,
    samples: int = 2048,
    draws: int = 32,
    seed: int = 0,
) -> float:
    """The EPIC distance (Gleave et al. 2021): 0 for equivalent rewards, 1 for opposite ones.

    It is the Pearson distance √((1 − ρ) / 2), over ``coverage``, between the canonically shaped
    rewards C(R)(s, a, s′) = R(s, a, s′) + E[γ R(s′, A, S′) − R(s, A, S′) − γ R(S, A, S′)].
    A and S′ are independent, each distributed as in ``coverage``.

    The expectation is exact where there are at most ``draws`` distinct pairs of A and S′, and is
    otherwise a mean over ``draws`` pairs that all states share, which still cancels shaping
    exactly. No step counts as terminated, so the value of ending is not compared.

    Args:
        a: A reward. One with the attribute ``state_only = True``, as irlkit's have by default,
            scores each state once. Others score each state ``draws`` times.
        b: The other reward.
        coverage: The transitions to compare on.
        gamma: The discount that shaping uses: by default the rewards' own, or else 0.99.
        samples: At most this many transitions are used, chosen at random.
        draws: See above.
        seed: Seeds the choice of transitions and of pairs.
    """
    rng = np.random.default_rng(seed)
    cover, discount = _prepare(a, b, coverage, gamma, samples, rng)
    rows, ends, weights = _independent_pairs(cover, count("draws", draws), rng)
    states, steps = np.arange(len(cover.states)), np.arange(len(cover))
    units = []
    for which, reward in (("first", a), ("second", b)):
        rewards = cover.rewards(reward, cover.before, steps, cover.after)
        leaving = cover.rewards(reward, states[:, None], rows, ends) @ weights
        shaped = rewards + discount * leaving[cover.after] - leaving[cover.before]
        # Centring stands in for the last term of C, which is a constant.
        unit = _unit(shaped - shaped.mean(), np.full(len(cover), 1 / len(cover)), rewards)
        if not unit.any():
            raise ValueError(
                f"The {which} reward is constant on this coverage set, up to shaping, so it has "
                "no correlation with another and EPIC is undefined."
            )
        units.append(unit)
    return min(1.0, float(np.linalg.norm(units[0] - units[1])) / 2)


def starc(
    a: Reward,
    b: Reward,
    coverage: Demos | Transitions,
    *,
    gamma: float | None = None,
    samples: int = 2048,
    neighbours: int = 8,
    seed: int = 0,
) -> float:
    """A STARC distance (Skalse et al. 2024): 0 for equivalent rewards, 2 for opposite ones.

    The canonicalisation is value-adjusted levelling, c(R)(s, a) = E[R(s, a, S′) + γ V(S′) − V(s)],
    with V the value of the policy behind ``coverage``. Each c(R) is scaled to length 1, or stays
    0 if all policies are equal under R. Both that norm and the distance are L2, weighted by
    ``coverage``.

    Levelling needs the dynamics, which are approximated: a state has the actions and successors
    of the ``neighbours`` recorded transitions that start nearest to it, ties included. V is solved
    exactly in that model, so shaping, scaling and shifting cancel exactly. Where each state is
    recorded at least ``neighbours`` times, the model is the empirical MDP. On images, where near
    means alike in pixels, it is rough. No step counts as terminated.

    ``coverage`` needs actions, and varied ones, such as a sampling policy's. The other arguments
    are those of :func:`epic`.
    """
    rng = np.random.default_rng(seed)
    cover, discount = _prepare(a, b, coverage, gamma, samples, rng)
    if cover.batch.actions is None:
        raise ValueError("STARC needs a coverage set with actions. EPIC works without them.")
    starts, rows = _nearest_steps(cover, count("neighbours", neighbours), rng)
    ends, states = cover.after[rows], len(cover.states)
    odds = 1 / np.bincount(starts)[starts]
    weights = odds * np.bincount(cover.before, minlength=states)[starts] / len(cover)
    pairs = np.unique(starts * len(cover) + cover.actions[rows], return_inverse=True)[1]
    if len(np.unique(pairs[weights > 0])) == len(np.unique(cover.before)):
        raise ValueError(
            "No state of the coverage set has a choice of actions, so all rewards are alike on "
            "it. Record it with a policy that explores, or raise neighbours."
        )
    solve, units = _value_solver(starts, ends, odds, discount), []
    for reward in (a, b):
        rewards = cover.rewards(reward, starts, rows, ends)
        values = solve(np.bincount(starts, odds * rewards))
        errors = rewards + discount * values[ends] - values[starts]
        advantages = np.bincount(pairs, errors) / np.bincount(pairs)
        units.append(_unit(advantages[pairs], weights, rewards))
    return min(2.0, float(np.linalg.norm(units[0] - units[1])))


def _prepare(
    a: Reward,
    b: Reward,
    coverage: Demos | Transitions,
    gamma: float | None,
    samples: int,
    rng: np.random.Generator,
) -> tuple[Coverage, float]:
    if gamma is None:
        own = {r.gamma for r in (a, b) if hasattr(r, "gamma")}
        if len(own) > 1:
            raise ValueError(f"The rewards have different discounts, {sorted(own)}. Give gamma.")
        gamma = own.pop() if own else DEFAULT_GAMMA
    if not 0 <= gamma < 1:
        raise ValueError(f"gamma must be at least 0 and below 1, got {gamma!r}.")
    batch, task = steps_of(coverage, a if Task.behind(a) else b)
    rows = rng.choice(len(batch), min(len(batch), count("samples", samples)), replace=False)
    return Coverage(batch.take(np.sort(rows)), task), gamma


def _independent_pairs(
    cover: Coverage, draws: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Rows that give A, states S′, and each pair's probability."""
    _, rows, action_counts = np.unique(cover.actions, return_index=True, return_counts=True)
    ends, end_counts = np.unique(cover.after, return_counts=True)
    if len(rows) * len(ends) <= draws:
        weights = np.outer(action_counts, end_counts).ravel() / len(cover) ** 2
        return rows.repeat(len(ends)), np.tile(ends, len(rows)), weights
    rows, others = rng.integers(len(cover), size=(2, draws))
    return rows, cover.after[others], np.full(draws, 1 / draws)


def _nearest_steps(
    cover: Coverage, neighbours: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Pairs of a state and the row of a step that starts near it."""
    # Imported late, so that drawing a figure does not wait for scipy.
    from scipy.spatial import KDTree

    features = cover.features(rng).astype(np.float64)
    if not features.size:
        features = np.zeros((len(features), 1))
    # A tree prunes far more along the principal axes, and a rotation changes no distance.
    features = features @ np.linalg.eigh(features.T @ features)[1]
    tree = KDTree(features[cover.before], balanced_tree=False)
    reach = tree.query(features, [min(neighbours, len(cover))])[0][:, 0]
    # The margin keeps rounding from breaking a tie.
    near = tree.query_ball_point(features, reach * (1 + 1e-6) + 1e-9)
    return np.arange(len(near)).repeat([len(rows) for rows in near]), np.concatenate(near)


def _value_solver(
    starts: Array, ends: Array, odds: Array, gamma: float
) -> Callable[[Array], Array]:
    """r ↦ (I − γP)⁻¹ r, given the entries of P. Every state is among ``starts``."""
    from scipy import sparse

    from irlkit.functional.linear import solve_discounted

    states = starts[-1] + 1
    moves = sparse.csr_array((gamma * odds, (starts, ends)), (states, states))
    return partial(solve_discounted, sparse.eye_array(states, format="csr") - moves, gamma=gamma)


def _unit(canonical: Array, weights: Array, rewards: Array) -> Array:
    """A vector whose plain L2 norm is the weighted one: of length 1, or 0 if it is negligible."""
    vector: Array = canonical * np.sqrt(weights)
    length = float(np.linalg.norm(vector))
    return vector / length if length > NEGLIGIBLE * np.abs(rewards).max() else 0 * vector
