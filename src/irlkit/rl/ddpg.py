"""Deep deterministic policy gradient (Lillicrap et al. 2016)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from irlkit.core.config import check, fill
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv
from irlkit.nets.optimizer import Optimizer, Target
from irlkit.rl.off_policy import (
    Minibatch,
    OffPolicy,
    OffPolicyConfig,
    off_policy_defaults,
    require_bounded,
)


@dataclass(frozen=True)
class DDPGConfig(OffPolicyConfig):
    """Settings of :class:`DDPG`. Fields left at None are chosen from the spaces."""

    #: The deviation of the Gaussian noise on actions, in units in which the bounds are ±1.
    #: ``log_prob`` and ``policy.sampling`` use it too.
    noise: float = 0.2
    #: A penalty on the actor's squared outputs before tanh, where a large one has no gradient.
    saturation: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "noise")


class DDPG(OffPolicy):
    """A deterministic actor μ ascends Q(s, μ(s)), and Q regresses on r + γ Q′(s′, μ′(s′)).

    Q′ and μ′ are copies that lag behind. Actions must be continuous and bounded.
    """

    learned = (*OffPolicy.learned, "actor_optimizer", "target_actor")
    state = (*OffPolicy.state, "actor_optimizer", "target_actor")

    def __init__(self, env: AnyEnv | Task, config: DDPGConfig | None = None, seed: int = 0) -> None:
        task = Task.of(env)
        require_bounded(task.action_space, "DDPG")
        defaults = off_policy_defaults(
            task, horizon=8, updates_per_step=0.5, batch_size=128, learning_rate=1e-3,
            lr_schedule="constant", n_step=1, target_rate=0.01, hidden=(128, 128),
        )  # fmt: skip
        c = fill(config, DDPGConfig, defaults)
        super().__init__(task, c, seed, "tanh", critics=1)
        self.distribution.get_parameter("log_std").data.fill_(math.log(c.noise))
        self.actor_optimizer = Optimizer(self.actor.parameters(), c.learning_rate)
        self.target_actor = Target(self.actor, self.actor_optimizer)

    def improve(self, batch: Minibatch, lr_decay: float) -> dict[str, Tensor]:
        c, actor = self.config, self.actor
        features = self.target_torso.forward(batch.next_x)
        actions = self.target_actor.net.trace(features)[-1][0].tanh_()
        values = self.target_critic.trace(torch.cat([features, actions], 1))[-1].view(-1)
        targets = batch.returns.addcmul(batch.discounts, values)
        features, _, logs = self.fit_critic(batch, targets, lr_decay)

        trace = actor.trace(features)
        actions = trace[-1][0].tanh()
        slope = self.action_gradient(features, actions)
        grad = slope.addcmul(slope, actions.square_(), value=-1)
        actor.backward(trace, grad.add(trace[-1], alpha=2 * c.saturation / len(actions)))
        self.actor_optimizer.step(lr_decay)
        self.target_actor.follow(c.target_rate)
        return logs
