"""Behavioural cloning (Pomerleau 1989)."""

from dataclasses import dataclass

import numpy as np
import torch

from irlkit.core.config import fill
from irlkit.core.learner import BaseLearner
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.functional.returns import decay
from irlkit.imitation.cloning import CloningConfig, clone_step, cloning_defaults, new_clone
from irlkit.nets.actor import NetworkPolicy

UPDATES_PER_LOG = 50


@dataclass(frozen=True)
class BCConfig(CloningConfig):
    """Settings of :class:`BC`. Fields left at None are chosen from the spaces."""


class BC(BaseLearner):
    """Maximises the likelihood of the demonstrated actions. Its ``steps`` are gradient steps."""

    state = ("net", "optimizer", "rng", "steps")
    uses_reward = False
    horizon = 0

    def __init__(
        self, env: AnyEnv | Task, demos: Demos, config: BCConfig | None = None, seed: int = 0
    ) -> None:
        super().__init__(env, seed)
        self.demos = require_demos(demos, self.task)
        if not self.demos.has_actions:
            raise ValueError("BC needs actions, and these demonstrations have none. AIRL does not.")
        self.config = fill(config, BCConfig, cloning_defaults(self.task))
        self.data = self.demos.transitions()
        self.net, self.optimizer = new_clone(self.task, self.config, seed)
        self.net.torso.observe(self.data.frames)

    @property
    def policy(self) -> NetworkPolicy:
        """A snapshot that takes the most likely action."""
        return NetworkPolicy.snapshot(self.net)

    @torch.inference_mode()
    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        return self.net.distribution.choose(self.net.outputs(obs), None), {}

    def learn(self, batch: Transitions) -> Metrics:
        losses = []
        for _ in range(min(UPDATES_PER_LOG, max(1, self.budget - self.steps))):
            rows = self.rng.integers(len(self.data), size=self.config.batch_size)
            lr_decay = decay(self.config.lr_schedule, self.remaining)
            losses.append(clone_step(self.net, self.optimizer, self.data, rows, lr_decay))
            self.steps += 1
        return {"loss": float(np.mean(losses))}

    def describe(self) -> Json:
        return {**super().describe(), "demos": self.demos.fingerprint()}
