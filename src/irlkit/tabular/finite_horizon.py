"""Scores on a finite MDP with no sampling error: 0 is random play, and 1 the optimum."""

from typing import NamedTuple

import numpy as np

from irlkit.core.config import count
from irlkit.tabular.mdp import MDP, PolicyLike
from irlkit.tabular.planning import best_values


class ExactScore(NamedTuple):
    """Expected undiscounted returns of an episode."""

    policy: float
    random: float
    optimum: float

    @property
    def normalised(self) -> float:
        """(policy − random) / (optimum − random)."""
        return (self.policy - self.random) / (self.optimum - self.random)


def exact_score(mdp: MDP, policy: PolicyLike, time_limit: int = 200) -> ExactScore:
    """The returns of ``policy``, of random play and of the best policy, by backward induction."""
    rewards, chances = mdp.rewards, mdp.probabilities(policy)
    values = np.zeros((3, mdp.num_states))
    for _ in range(count("time_limit", time_limit)):
        own, random, best = (rewards + (mdp.transitions @ v).reshape(mdp.shape) for v in values)
        uniform = np.full(mdp.num_actions, 1 / mdp.num_actions)
        values = np.stack(
            [np.einsum("sa,sa->s", own, chances), random @ uniform, best_values(best)]
        )
    return ExactScore(*(values @ mdp.start).tolist())
