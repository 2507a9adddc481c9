"""Monte Carlo methods, which learn from the returns of whole episodes."""

from collections.abc import Callable

import numpy as np

from irlkit.core.config import count
from irlkit.core.types import Array
from irlkit.functional.returns import discounted_sums
from irlkit.tabular import checks
from irlkit.tabular.mdp import MDP, PolicyLike
from irlkit.tabular.planning import Solution
from irlkit.tabular.sampling import Simulator
from irlkit.tabular.tables import epsilon_greedy

#: Episodes between two updates.
BATCH = 100


def monte_carlo(
    mdp: MDP, policy: PolicyLike, episodes: int = 5000, *, horizon: int = 200, seed: int = 0
) -> Array:
    """Estimate V of ``policy``: V(s) ← V(s) + (G − V(s)) / n(s) (Sutton and Barto 2018, ch. 5).

    G is the discounted return after each visit to s, and n(s) counts the visits. An episode that
    ``horizon`` cuts short is completed by the estimate so far. Unvisited states stay at 0.
    """
    probabilities = mdp.probabilities(policy)
    return _average(mdp, lambda _: probabilities, 1.0, episodes, horizon, seed)[1]


def monte_carlo_control(
    mdp: MDP, episodes: int = 5000, *, epsilon: float = 0.2, horizon: int = 200, seed: int = 0
) -> Solution:
    """Q(s, a) ← Q(s, a) + (G − Q(s, a)) / n(s, a), acting ε-greedily (Sutton and Barto, ch. 5).

    The counts n fade by a tenth every 100 episodes, since old returns belong to worse policies.
    """
    epsilon = checks.number("epsilon", epsilon, 1)
    q, _ = _average(mdp, lambda q: epsilon_greedy(q, epsilon), 0.9, episodes, horizon, seed)
    return Solution.of(q)


def _average(
    mdp: MDP, behave: Callable[[Array], Array], keep: float, episodes: int, horizon: int, seed: int
) -> tuple[Array, Array]:
    """The mean returns Q and V. After each batch, earlier returns keep the share ``keep``."""
    episodes, horizon = count("episodes", episodes), count("horizon", horizon)
    simulator, table = Simulator(mdp, seed), mdp.rewards
    q, sums, visits = np.zeros((3, *mdp.shape))
    values = np.zeros(mdp.num_states)
    for played in range(0, episodes, BATCH):
        batch = simulator.play(behave(q), min(BATCH, episodes - played), horizon)
        pairs = (
            np.concatenate([episode.observations[:-1] for episode in batch]),
            np.concatenate([episode.actions for episode in batch]),
        )
        rewards, last = table[pairs], np.zeros(len(pairs[0]), bool)
        last[np.cumsum([len(episode) for episode in batch]) - 1] = True
        rewards[last] += mdp.gamma * values[[episode.observations[-1] for episode in batch]]
        sums, visits = keep * sums, keep * visits
        np.add.at(sums, pairs, discounted_sums(rewards, mdp.gamma, last))
        np.add.at(visits, pairs, 1.0)
        np.divide(sums, visits, out=q, where=visits > 0)
        np.divide(sums.sum(axis=1), visits.sum(axis=1), out=values, where=visits.any(axis=1))
    return q, values
