"""Soft actor-critic (Haarnoja et al. 2018), and its discrete form (Christodoulou 2019)."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor

from irlkit.core.config import check, fill
from irlkit.core.protocols import RewardView
from irlkit.core.spaces import is_discrete
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Metrics
from irlkit.nets.gaussian import SquashedNormal
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.rl.off_policy import (
    Minibatch,
    OffPolicy,
    OffPolicyConfig,
    off_policy_defaults,
    require_bounded,
)


@dataclass(frozen=True)
class SACConfig(OffPolicyConfig):
    """Settings of :class:`SAC`. Fields left at None are chosen from the spaces."""

    #: α, the weight of the entropy, at the start.
    temperature: float = 0.2
    #: The step of log α for each nat by which the entropy is off target, up to one. 0 fixes α.
    temperature_rate: float = 1e-3
    #: Discrete actions: the entropy to keep, as a share of the greatest possible.
    entropy_share: float = 0.3
    #: Continuous actions: the entropy to keep is minus this for each dimension, in units of ±1.
    entropy_deficit: float = 1.0
    #: The actor and α are updated once in this many updates of the critics.
    actor_every: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "temperature actor_every", fractions="entropy_share temperature_rate")


class SAC(OffPolicy):
    """Maximises Σ γ^t (r + α H(π(·|s))), and tunes α to hold the entropy H at a target.

    Two critics regress on r + γ E_{a′~π}[min Q′(s′, a′) − α log π(a′|s′)], where Q′ lags behind Q,
    and the actor minimises E_{a~π}[α log π(a|s) − min Q(s, a)]. The expectations are exact over
    discrete actions, and over continuous ones use one draw from a Gaussian squashed by tanh.
    """

    learned = (*OffPolicy.learned, "actor_optimizer", "temperature")
    state = (*OffPolicy.state, "actor_optimizer", "temperature")

    def __init__(self, env: AnyEnv | Task, config: SACConfig | None = None, seed: int = 0) -> None:
        task = Task.of(env)
        if not (discrete := is_discrete(task.action_space)):
            require_bounded(task.action_space, "SAC")
        defaults = off_policy_defaults(
            task, horizon=8, updates_per_step=0.125 if discrete else 0.5, batch_size=128,
            learning_rate=1e-3, lr_schedule="constant", n_step=1, target_rate=0.01,
            hidden=(128, 128),
        )  # fmt: skip
        c = fill(config, SACConfig, defaults)
        super().__init__(task, c, seed, "boltzmann" if discrete else "squashed", critics=2)
        self.actor_optimizer = Optimizer(self.actor.parameters(), c.learning_rate)
        self.temperature = float(c.temperature)
        size = self.distribution.size
        self.target_entropy: float = (
            c.entropy_share * math.log(size) if discrete else -c.entropy_deficit * (size // 2)
        )

    def update(self, count: int, view: RewardView | None = None) -> Metrics:
        return super().update(count, view) | {"temperature": self.temperature}

    def improve(self, batch: Minibatch, lr_decay: float) -> dict[str, Tensor]:
        c, actor = self.config, self.actor
        targets = batch.returns.addcmul(batch.discounts, self._soft_values(batch))
        features, values, logs = self.fit_critic(batch, targets, lr_decay)
        if self.updates % c.actor_every:
            return logs
        trace = actor.trace(features)
        if self.discrete:
            grad, entropy = self._discrete_gradient(trace[-1][0], values)
        else:
            grad, entropy = self._continuous_gradient(trace[-1][0], features)
        actor.backward(trace, grad.unsqueeze(0))
        self.actor_optimizer.step(lr_decay)
        shortfall = min(max(self.target_entropy - float(entropy), -1), 1)
        # Bounded, because a target that no α can meet would take it to 0 or to infinity.
        scaled = self.temperature * math.exp(c.temperature_rate * shortfall)
        self.temperature = min(max(scaled, 1e-8), 1e4)
        return logs | {"entropy": entropy}

    def _soft_values(self, batch: Minibatch) -> Tensor:
        """V(s′) = E[min Q′(s′, a′) − α log π(a′|s′)]."""
        outputs: Tensor = self.actor.trace(self.torso.forward(batch.next_x))[-1][0]
        features = self.target_torso.forward(batch.next_x)
        if self.discrete:
            logs = outputs.T.log_softmax(0)
            values: Tensor = self.target_critic.trace(features)[-1].amin(0).T
            return logs.exp().mul_(values.sub(logs, alpha=self.temperature)).sum(0)
        actions, logs, _ = self._normal.draw(outputs, self._noise(outputs))
        values = self.target_critic.trace(torch.cat([features, actions], 1))[-1]
        return torch.sub(values.amin(0).view(-1), logs, alpha=self.temperature)

    def _discrete_gradient(self, logits: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient of the actor's loss in its outputs, and the entropy."""
        logs = logits.T.log_softmax(0)
        chances = logs.exp()
        costs = (logs * self.temperature).sub_(values.amin(0).T)
        grad = (costs - (chances * costs).sum(0)).mul_(chances).div_(len(logits))
        return grad.T, chances.mul_(logs).sum() / -len(logits)

    def _continuous_gradient(self, outputs: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The same, through actions that are a function of the outputs and of noise."""
        noise = self._noise(outputs)
        actions, logs, log_std = self._normal.draw(outputs, noise)
        slope, weight = self.action_gradient(features, actions), self.temperature / len(outputs)
        return self._normal.gradient(noise, actions, log_std, slope, weight), -logs.mean()

    @property
    def _normal(self) -> SquashedNormal:
        return cast(SquashedNormal, self.distribution)

    def _noise(self, outputs: Tensor) -> Tensor:
        rows, columns = outputs.shape
        noise = self.rng.standard_normal((rows, columns // 2), np.float32)
        return to_tensor(noise, self.net.device)
