"""AIRL's first stage: clone the demonstrations, and roll the clone out with noise."""

import math
from typing import Any

import numpy as np

from irlkit.core.learner import Stateful
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array
from irlkit.data.demos import Demos
from irlkit.imitation.bc import BC
from irlkit.irl.noisy import Noise, random_actions


class WarmUp(Stateful):
    """Chooses the actions that fill the pool. Without demonstrated actions, all are random."""

    state = ("clone", "noise", "pool_steps", "done")

    def __init__(self, task: Task, demos: Demos, config: Any, seed: int) -> None:
        self.task, self.config = task, config
        self.clone = BC(task, demos, seed=seed) if demos.has_actions else None
        self.noise = Noise(task.action_space)
        self.pool_steps, self.done = 0, False

    def plan(self, budget: int) -> None:
        """Size the pool for ``budget`` and train the clone, the first time only."""
        self.pool_steps = self.pool_steps or min(self.config.pool_steps, math.ceil(budget / 3))
        if self.clone:
            self.clone.plan(self.updates(self.config.clone_updates))
            while self.clone.steps < self.clone.budget:
                self.clone.learn(Transitions.empty())

    def updates(self, full: int) -> int:
        """``full`` updates, cut in proportion where the pool is."""
        return math.ceil(full * self.pool_steps / int(self.config.pool_steps))

    def act(self, obs: Array, steps: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The clone's actions with noise, and each one's index into the levels of noise."""
        if self.clone:
            actions = self.clone.act(obs)[0]
        else:
            actions = random_actions(self.task.action_space, len(obs), rng)
        shares = np.array(self.config.noise)
        # The levels rotate as the pool fills, so that even one environment meets them all.
        turn = steps * len(shares) // self.pool_steps if len(obs) % len(shares) else 0
        levels = (np.arange(len(obs)) + turn) % len(shares)
        return self.noise(actions, shares[levels], rng), levels
