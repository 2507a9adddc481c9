"""Deep Q-learning (Mnih et al. 2015), with double (van Hasselt et al. 2016) and n-step targets."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from irlkit.core.config import check, fill
from irlkit.core.spaces import is_discrete, random_actions
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array
from irlkit.rl.off_policy import (
    Minibatch,
    OffPolicy,
    OffPolicyConfig,
    off_policy_defaults,
)


@dataclass(frozen=True)
class DQNConfig(OffPolicyConfig):
    """Settings of :class:`DQN`. Fields left at None are chosen from the spaces."""

    #: The online network chooses the next action, and the target network values it.
    double: bool = True
    #: The chance of a random action falls from 1 to this over the share ``exploration`` of the run.
    epsilon: float = 0.02
    exploration: float = 0.2
    #: Errors above this count linearly (Huber's loss). None keeps the squared error.
    huber: float | None = None
    #: ``log_prob`` and ``policy.sampling`` use softmax(Q / temperature).
    temperature: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "exploration huber temperature", fractions="epsilon exploration")


class DQN(OffPolicy):
    """Acts ε-greedily, and regresses Q(s, a) on Σ_k γ^k r_k + γ^n Q′(s_n, argmax_b Q(s_n, b)).

    Q′ is a copy of Q that lags behind it. The sum stops short of a random action, whose reward
    says nothing of the greedy policy (Watkins 1989). Actions must be discrete.
    """

    def __init__(self, env: AnyEnv | Task, config: DQNConfig | None = None, seed: int = 0) -> None:
        task = Task.of(env)
        if not is_discrete(task.action_space):
            raise TypeError(f"DQN needs discrete actions, not {task.action_space}. Try irlkit.SAC.")
        defaults = off_policy_defaults(
            task, horizon=16, updates_per_step=1 / 8, batch_size=128, learning_rate=1e-3,
            lr_schedule="linear", n_step=3, target_rate=0.02, hidden=(128, 128),
        )  # fmt: skip
        super().__init__(task, fill(config, DQNConfig, defaults), seed, "boltzmann", critics=0)
        self.distribution.get_buffer("temperature").fill_(self.config.temperature)

    @property
    def epsilon(self) -> float:
        """The chance of a random action now."""
        if self.warming_up:
            return 1.0
        c = self.config
        return float(max(c.epsilon, 1 - (1 - c.epsilon) * (1 - self.remaining) / c.exploration))

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        actions = self.distribution.choose(self.acting.outputs(obs), None)
        random = self.rng.random(len(obs)) < self.epsilon
        if count := int(np.count_nonzero(random)):
            actions[random] = random_actions(self.task.action_space, count, self.rng)
        return actions, {"random": random} if self.config.n_step > 1 else {}

    def remember(self, batch: Transitions) -> None:
        if "random" in batch.extras:
            batch = replace(batch, last=batch.last | np.roll(batch.extras["random"], -1))
        super().remember(batch)

    def improve(self, batch: Minibatch, lr_decay: float) -> dict[str, Tensor]:
        values = choosing = self.target_critic.trace(self.target_torso.forward(batch.next_x))[-1]
        if self.config.double:
            choosing = self.critic.trace(self.torso.forward(batch.next_x))[-1]
        best = values.gather(2, choosing.argmax(2, keepdim=True)).view(-1)
        targets = batch.returns.addcmul(batch.discounts, best)
        return self.fit_critic(batch, targets, lr_decay, self.config.huber)[2]
