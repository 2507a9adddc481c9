"""Tables that act as a ``Policy`` and as a ``Reward``."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from irlkit.core.protocols import Policy
from irlkit.core.types import Array, Json
from irlkit.tabular import checks


class TabularPolicy:
    """π(a|s), of shape ``(S, A)``. A call on a batch of states gives the most likely actions."""

    kind = "policy"

    def __init__(self, probabilities: ArrayLike) -> None:
        if len(shape := np.shape(probabilities)) != 2:
            raise ValueError(f"A policy's table must have shape (S, A), got {shape}.")
        self.probabilities = checks.distributions("Each row of a policy", probabilities)

    def __call__(self, obs: Any) -> Array:
        actions: Array = self._rows(obs).argmax(axis=1)
        return actions

    def sampling(self, seed: int = 0) -> Policy:
        """A policy that draws its actions from the table."""
        rng = np.random.default_rng(seed)
        return lambda obs: draw(self._rows(obs), rng)

    def to_state(self) -> Json:
        """What :func:`~irlkit.save` writes."""
        return {"table": self.probabilities}

    def _rows(self, obs: Any) -> Array:
        return self.probabilities[checks.indices("States", obs, len(self.probabilities))]


class TabularReward:
    """A table of shape ``(S,)``, paid on entering a state, or ``(S, A)``, paid for acting."""

    kind = "reward"

    def __init__(self, table: ArrayLike) -> None:
        self.table: Array = np.array(table, np.float64)
        if self.table.ndim not in (1, 2):
            raise ValueError(f"A reward must have shape (S,) or (S, A), got {self.table.shape}.")

    def __call__(
        self, obs: Any, actions: Any, next_obs: Any, terminated: Array | None = None
    ) -> Array:
        if self.table.ndim == 1:
            return self.table[checks.indices("States", next_obs, len(self.table))]
        states = checks.indices("States", obs, len(self.table))
        return self.table[states, checks.indices("Actions", actions, self.table.shape[1])]

    def to_state(self) -> Json:
        """What :func:`~irlkit.save` writes."""
        return {"table": self.table}


def draw(probabilities: Array, rng: np.random.Generator) -> Array:
    """One column index for each row of probabilities."""
    chance = rng.random((len(probabilities), 1))
    columns: Array = (chance >= probabilities[:, :-1].cumsum(axis=1)).sum(axis=1)
    return columns


def greedy(q: Array) -> Array:
    """The probabilities of always taking the first best action."""
    probabilities: Array = np.eye(q.shape[1])[q.argmax(axis=1)]
    return probabilities


def epsilon_greedy(q: Array, epsilon: float) -> Array:
    """The probabilities of acting at random with chance ``epsilon``, and otherwise at best."""
    # Ties share their chance, or an untrained table would always choose action 0.
    best = q == q.max(axis=1, keepdims=True)
    shares: Array = best / best.sum(axis=1, keepdims=True)
    return (1 - epsilon) * shares + epsilon / int(q.shape[1])
