"""Dataset aggregation (Ross, Gordon and Bagnell 2011)."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from irlkit.core.config import check, fill
from irlkit.core.learner import BaseLearner
from irlkit.core.protocols import Policy, require_policy
from irlkit.core.spaces import as_actions, as_env_form
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.data.replay import Replay
from irlkit.functional.returns import decay
from irlkit.imitation.cloning import CloningConfig, clone_step, cloning_defaults, new_clone
from irlkit.imitation.holder import identify
from irlkit.nets.actor import NetworkPolicy


@dataclass(frozen=True)
class DAggerConfig(CloningConfig):
    """Settings of :class:`DAgger`. Fields left at None are chosen from the spaces."""

    #: Steps in each environment between rounds of updates.
    horizon: int = 32
    #: Gradient steps for each environment step.
    updates_per_step: float = 1 / 16
    #: β, the chance that the expert acts, falls from 1 to 0 over this share of the budget.
    mixing: float = 0.2
    #: The latest labelled steps that are kept, beyond the size of the demonstrations.
    replay_steps: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "horizon updates_per_step replay_steps", fractions="mixing")


class DAgger(BaseLearner):
    """Clones the expert's actions in the states that the clone itself reaches.

    It plays β π_expert + (1 − β) π, has the expert label every state, and maximises the likelihood
    of all the labels so far. So it learns to recover from its own mistakes, which BC never sees.

    Args:
        env: Read for its spaces.
        demos: Steps to start the data set with, if there are any.
        config: The settings.
        expert: A policy, which is called once at each step. Resuming is exact unless it samples.
        seed: Seeds the weights, the sampling and the environment's resets.
    """

    state = ("net", "optimizer", "labelled", "rng", "steps")
    uses_reward = False

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos | None = None,
        config: DAggerConfig | None = None,
        *,
        expert: Policy,
        seed: int = 0,
    ) -> None:
        super().__init__(env, seed)
        require_policy(expert, self.task, "The expert")
        kept = {"replay_steps": 100_000 if self.task.pixels else 1_000_000}
        self.config = c = fill(config, DAggerConfig, cloning_defaults(self.task) | kept)
        self.expert = expert
        self.demos = None if demos is None else require_demos(demos, self.task)
        self.net, self.optimizer = new_clone(self.task, c, seed)
        self.labelled = Replay(c.replay_steps + (self.demos.steps if self.demos else 0))
        if self.demos is not None:
            if not self.demos.has_actions:
                raise ValueError("DAgger needs actions in its demonstrations, or demos=None.")
            self._aggregate(self.demos.transitions())

    @property
    def horizon(self) -> int:
        return int(self.config.horizon)

    @property
    def policy(self) -> NetworkPolicy:
        """A snapshot that takes the most likely action."""
        return NetworkPolicy.snapshot(self.net)

    @property
    def beta(self) -> float:
        """The chance that the expert acts, now."""
        mixing: float = self.config.mixing
        return max(0.0, 1 - (1 - self.remaining) / mixing) if mixing else 0.0

    @torch.no_grad()
    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        labels = as_actions(self.task.action_space, self.expert(as_env_form(obs)), len(obs)).copy()
        actions = self.net.distribution.choose(self.net.outputs(obs), None)
        guided = self.rng.random(len(obs)) < self.beta
        actions[guided] = labels[guided]
        return actions, {"labels": labels}

    def learn(self, batch: Transitions) -> Metrics:
        c, beta = self.config, self.beta
        self._aggregate(replace(batch, actions=batch.extras["labels"]))
        data, lr_decay, losses = self.labelled.data, decay(c.lr_schedule, self.remaining), []
        for _ in range(max(1, round(len(batch) * c.updates_per_step))):
            rows = self.labelled.rows(c.batch_size, self.rng)
            losses.append(clone_step(self.net, self.optimizer, data, rows, lr_decay))
        self.steps += len(batch)
        return {"loss": float(np.mean(losses)), "beta": beta}

    def _aggregate(self, steps: Transitions) -> None:
        self.net.torso.observe(steps.frames)
        self.labelled.add(steps)

    def describe(self) -> Json:
        demos = None if self.demos is None else self.demos.fingerprint()
        return {**super().describe(), "demos": demos, "expert": identify(self.expert)}
