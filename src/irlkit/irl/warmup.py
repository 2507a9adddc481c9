"""AIRL's first stage: clone the demonstrations, and roll the clone out with noise."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from irlkit.core.learner import Stateful
from irlkit.core.spaces import random_actions
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array
from irlkit.data.demos import Demos
from irlkit.imitation.bc import BC
from irlkit.irl.adversarial import CHUNK
from irlkit.irl.noisy import Noise

#: The pool fills in this many phases, whose bursts are in turn this short and the config's longest.
PHASES, SHORT_BURST = 8, 16


class WarmUp(Stateful):
    """Chooses the actions that fill the pool. Without a clone, all are random."""

    state = ("clone", "noise", "pool_steps", "done")

    def __init__(self, task: Task, demos: Demos, config: Any, seed: int) -> None:
        self.task, self.config = task, config
        cloned = demos.has_actions and config.clone_updates
        self.clone = BC(task, demos, seed=seed) if cloned else None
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
        longest = (
            self.config.longest_burst if steps * PHASES // self.pool_steps % 2 else SHORT_BURST
        )
        return self.noise(actions, shares[levels], longest, rng), levels

    @torch.no_grad()
    def judged(self, batch: Transitions) -> Transitions:
        """``batch`` with the clone's agreement, π(a|s) / max π(·|s), as its rewards."""
        if not (self.clone and (self.config.agreement_weight or self.config.agreement_pull)):
            return batch
        assert batch.actions is not None
        net, logs = self.clone.net, []
        for start in range(0, len(batch), CHUNK):
            rows = slice(start, start + CHUNK)
            outputs = net.outputs(batch.obs(rows))
            taken, best = (
                net.distribution(outputs, net.distribution.prepare(actions, net.device))[0]
                for actions in (batch.actions[rows], net.distribution.choose(outputs, None))
            )
            logs.append(taken - best)
        return replace(batch, rewards=torch.cat(logs).clamp(max=0).exp().numpy(force=True))
