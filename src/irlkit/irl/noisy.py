"""A policy with bursts of random actions, whose rollouts show every level of skill."""

import numpy as np

from irlkit.core.learner import Stateful
from irlkit.core.spaces import random_actions
from irlkit.core.types import Array, Space


class Noise(Stateful):
    """Replaces actions by random ones, each held for a burst of steps."""

    state = ("left", "active", "held")

    def __init__(self, space: Space) -> None:
        self.space = space
        self.left: Array = np.zeros(0, np.int64)
        self.active: Array = np.zeros(0, bool)
        self.held: Array = np.zeros(0)

    def __call__(
        self, actions: Array, shares: Array, longest: int, rng: np.random.Generator
    ) -> Array:
        """``shares`` is the part of the time that each environment spends on random actions."""
        count = len(actions)
        if len(self.left) != count:
            self.left, self.active = np.zeros(count, np.int64), np.zeros(count, bool)
            self.held = actions.copy()
        new = self.left == 0
        self.left = np.where(new, rng.integers(longest, size=count), self.left - 1)
        self.active = np.where(new, rng.random(count) < shares, self.active)
        rows = (count, *[1] * (actions.ndim - 1))
        self.held = np.where(new.reshape(rows), random_actions(self.space, count, rng), self.held)
        return np.where(self.active.reshape(rows), self.held, actions)
