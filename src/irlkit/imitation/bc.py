"""Behavioural cloning (Pomerleau 1989)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from irlkit.core.config import check, fill
from irlkit.core.hardware import seeded
from irlkit.core.learner import BaseLearner
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.functional.returns import Schedule, decay
from irlkit.nets.actor import ActorCritic, Architecture, NetworkPolicy
from irlkit.nets.optimizer import Optimizer
from irlkit.nets.torsos import Cnn

UPDATES_PER_LOG = 50


@dataclass(frozen=True)
class BCConfig:
    """Settings of :class:`BC`. Fields left at None are chosen from the spaces."""

    batch_size: int = 256
    learning_rate: float = 3e-3
    lr_schedule: Schedule = "linear"
    optimizer: Literal["adam", "muon"] | None = None
    weight_decay: float = 0.1
    cnn: Cnn = "small"
    hidden: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        check(self, positive="batch_size learning_rate")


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
        pixels = self.task.pixels
        defaults = {"optimizer": "muon" if pixels else "adam", "hidden": () if pixels else (64, 64)}
        self.config = c = fill(config, BCConfig, defaults)
        self.data = self.demos.transitions()
        with seeded(seed):
            self.net = ActorCritic(self.task, Architecture(c.cnn, c.hidden))
        self.net.torso.observe(self.data.frames)
        self.optimizer = Optimizer(
            self.net.parameters(),
            c.learning_rate,
            weight_decay=c.weight_decay,
            muon=self.net.hidden_matrices() if c.optimizer == "muon" else (),
        )

    @property
    def policy(self) -> NetworkPolicy:
        """A snapshot that takes the most likely action."""
        return NetworkPolicy.snapshot(self.net)

    @torch.inference_mode()
    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        return self.net.distribution.choose(self.net.outputs(obs), None), {}

    def learn(self, batch: Transitions) -> Metrics:
        assert self.data.actions is not None
        losses = []
        for _ in range(min(UPDATES_PER_LOG, max(1, self.budget - self.steps))):
            rows = self.rng.integers(len(self.data), size=self.config.batch_size)
            loss = -self.net.log_prob(self.data.obs(rows), self.data.actions[rows]).mean()
            self.optimizer.minimise(loss, decay(self.config.lr_schedule, self.remaining))
            losses.append(loss.item())
            self.steps += 1
        return {"loss": float(np.mean(losses))}

    def describe(self) -> Json:
        return {**super().describe(), "demos": self.demos.fingerprint()}
