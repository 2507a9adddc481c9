"""Temporal-difference methods, on 64 copies of an MDP that share one table."""

from collections.abc import Callable, Iterator

import numpy as np

from irlkit.core.config import count
from irlkit.core.types import Array
from irlkit.tabular import checks
from irlkit.tabular.mdp import MDP, PolicyLike
from irlkit.tabular.planning import Solution
from irlkit.tabular.sampling import Simulator
from irlkit.tabular.tables import draw, epsilon_greedy

COPIES = 64


def td0(
    mdp: MDP,
    policy: PolicyLike,
    steps: int = 300_000,
    *,
    learning_rate: float | None = None,
    horizon: int = 200,
    seed: int = 0,
) -> Array:
    """Estimate V of ``policy``: V(s) ← V(s) + α [r + γ V(s′) − V(s)] (Sutton 1988).

    α is ``learning_rate``, or by default 1 / √n at an entry's n-th update. An episode restarts
    after ``horizon`` steps, and its last step bootstraps like any other.
    """
    probabilities, values = mdp.probabilities(policy), _Estimate(mdp.num_states, learning_rate)
    for s, _, r, s2, _ in _experience(mdp, lambda s: probabilities[s], steps, horizon, seed):
        values.move(s, r + mdp.gamma * values.table[s2])
    return values.table


def q_learning(
    mdp: MDP,
    steps: int = 300_000,
    *,
    epsilon: float = 0.2,
    learning_rate: float | None = None,
    horizon: int = 200,
    seed: int = 0,
) -> Solution:
    """Q(s, a) ← Q(s, a) + α [r + γ max_a′ Q(s′, a′) − Q(s, a)] (Watkins and Dayan 1992).

    It acts ε-greedily and learns the optimal Q. See :func:`td0` for α and ``horizon``.
    """
    return _control(mdp, False, steps, epsilon, learning_rate, horizon, seed)


def sarsa(
    mdp: MDP,
    steps: int = 300_000,
    *,
    epsilon: float = 0.2,
    learning_rate: float | None = None,
    horizon: int = 200,
    seed: int = 0,
) -> Solution:
    """Q(s, a) ← Q(s, a) + α [r + γ Q(s′, a′) − Q(s, a)] (Rummery and Niranjan 1994).

    It learns the Q of its own ε-greedy behaviour. See :func:`td0` for α and ``horizon``.
    """
    return _control(mdp, True, steps, epsilon, learning_rate, horizon, seed)


def _control(
    mdp: MDP,
    on_policy: bool,
    steps: int,
    epsilon: float,
    rate: float | None,
    horizon: int,
    seed: int,
) -> Solution:
    epsilon = checks.number("epsilon", epsilon, 1)
    estimate = _Estimate(mdp.num_states * mdp.num_actions, rate)
    q = estimate.table.reshape(mdp.shape)
    stream = _experience(mdp, lambda s: epsilon_greedy(q[s], epsilon), steps, horizon, seed)
    for s, a, r, s2, a2 in stream:
        ahead = q[s2, a2] if on_policy else q[s2].max(axis=1)
        estimate.move(s * mdp.num_actions + a, r + mdp.gamma * ahead)
    return Solution.of(q)


def _experience(
    mdp: MDP, behave: Callable[[Array], Array], steps: int, horizon: int, seed: int
) -> Iterator[tuple[Array, ...]]:
    """Batches of (s, a, r, s′, a′). No s is terminal, so terminal states keep the value 0."""
    steps, horizon = count("steps", steps), count("horizon", horizon)
    simulator, rewards = Simulator(mdp, seed), mdp.rewards
    s, ages = simulator.starts(COPIES), np.zeros(COPIES, np.int64)
    a = draw(behave(s), simulator.rng)
    for left in range(steps, 0, -COPIES):
        s2 = simulator.step(s, a)
        a2 = draw(behave(s2), simulator.rng)
        yield s[:left], a[:left], rewards[s, a][:left], s2[:left], a2[:left]
        s, a, ages = s2, a2, ages + 1
        if len(over := np.flatnonzero(mdp.terminal[s] | (ages >= horizon))):
            s[over], ages[over] = simulator.starts(len(over)), 0
            a[over] = draw(behave(s[over]), simulator.rng)


class _Estimate:
    """A flat table whose entries move towards targets."""

    def __init__(self, size: int, rate: float | None) -> None:
        self.rate = None if rate is None else checks.number("learning_rate", rate, 1, positive=True)
        self.table, self.updates = np.zeros(size), np.zeros(size)

    def move(self, entries: Array, targets: Array) -> None:
        # Copies that meet in one entry make one update, since a sum of theirs would overshoot.
        entries, groups = np.unique(entries, return_inverse=True)
        means = np.bincount(groups, targets) / np.bincount(groups)
        self.updates[entries] += 1
        rate = self.rate or self.updates[entries] ** -0.5
        self.table[entries] += rate * (means - self.table[entries])
