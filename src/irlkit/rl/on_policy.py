"""What PPO, TRPO, A2C and REINFORCE share: an actor and a critic, acting, and advantages."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from irlkit.core.config import check
from irlkit.core.hardware import seeded
from irlkit.core.protocols import RewardView
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.functional.returns import Schedule, discounted_sums, gae
from irlkit.nets.actor import ActorCritic, Architecture
from irlkit.nets.inputs import Moments, to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.nets.torsos import Cnn
from irlkit.rl.agent import NetworkAgent


@dataclass(frozen=True)
class OnPolicyConfig:
    """Settings that TRPO, A2C and REINFORCE share. Fields left at None have the method's own."""

    #: Steps in each environment between updates.
    horizon: int | None = None
    #: In TRPO, the critic's.
    learning_rate: float | None = None
    lr_schedule: Schedule = "linear"
    gamma: float = 0.99
    #: The weight of the bonus for the policy's entropy.
    entropy: float | None = None
    #: Divide rewards by the running size of returns, so that their unit does not matter.
    scale_rewards: bool = True
    cnn: Cnn = "small"
    #: Widths of the tanh layers after the torso.
    hidden: tuple[int, ...] | None = None
    #: Standardise vectors, and subtract the background from images.
    normalise: bool = True

    def __post_init__(self) -> None:
        check(self, "horizon learning_rate", fractions="gamma")


def on_policy_defaults(task: Task, **own: Any) -> dict[str, Any]:
    """Values for the unset fields of :class:`OnPolicyConfig`, given a method's own."""
    if task.pixels:
        return own | {"hidden": (), "entropy": 0.01, "learning_rate": 1e-3}
    return {"hidden": (64, 64), "entropy": 0.003} | own


class Rollout(NamedTuple):
    """A batch, with its observations prepared for the torso and its actions as a tensor."""

    batch: Transitions
    x: Any
    actions: Tensor


class OnPolicy(NetworkAgent):
    """Learns from each rollout as it comes, and then drops it. A method defines ``improve``."""

    state: ClassVar[tuple[str, ...]] = ("net", "optimizer", "returns", "rng", "steps")
    optimizer: Optimizer
    net: ActorCritic

    def __init__(self, env: AnyEnv | Task, config: Any, seed: int) -> None:
        super().__init__(env, seed)
        self.config = c = config
        with seeded(seed):
            self.net = ActorCritic(self.task, Architecture(c.cnn, c.hidden or (), c.normalise))
        self.returns = Moments()
        self._cast: ActorCritic | None = None

    def improve(self, rollout: Rollout) -> Metrics:
        """Update the networks."""
        raise NotImplementedError

    def load_state_dict(self, state: Json) -> None:
        super().load_state_dict(state)
        self._cast = None

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        if not self.task.pixels:
            # A small network evaluates the whole rollout later for less than it would cost now.
            return self.net.distribution.choose(self.acting.outputs(obs), self.rng), {}
        if self._cast is None:
            self._cast = self.net.for_acting()
        with torch.inference_mode():
            outputs, values = self._cast.forward(self._cast.torso.prepare(obs))
        extras = {"outputs": outputs.numpy(force=True), "values": values.numpy(force=True)}
        return self.net.distribution.choose(outputs, self.rng), extras

    def learn(self, batch: Transitions, view: RewardView | None = None) -> Metrics:
        net, self._cast = self.net, None
        batch = view(batch) if view else batch
        if batch.actions is None or batch.rewards is None:
            raise ValueError(f"{type(self).__name__} needs steps with actions and rewards.")
        if first := self.steps == 0:
            net.torso.observe(batch.frames)
        actions = net.distribution.prepare(batch.actions, net.device)
        metrics = self.improve(Rollout(batch, net.torso.prepare(batch.obs()), actions))
        if not first and self.observes(batch):
            net.torso.observe(batch.frames)
        self.steps += len(batch)
        return metrics

    def observes(self, batch: Transitions) -> bool:
        """Whether ``batch`` updates the statistics of the inputs and of the returns."""
        return True

    def scaled_rewards(self, batch: Transitions) -> Array:
        """The rewards in the critic's unit, which they also update. Call it once for a batch."""
        c, rewards = self.config, batch.rewards
        assert rewards is not None
        if not c.scale_rewards:
            return rewards
        if self.observes(batch):
            self.returns.update(to_tensor(discounted_sums(rewards, c.gamma, batch.last)))
        return rewards / (float(self.returns.std.hypot(self.returns.mean)) or 1.0)

    @torch.no_grad()
    def next_values(self, batch: Transitions, values: Array) -> Array:
        """V(s′) for each step, given V(s)."""
        next_values = np.concatenate([values[1:], values[:1]])
        ends = np.flatnonzero(batch.last)
        _, end_values = self.net.forward(self.net.torso.prepare(batch.next_obs(ends)))
        next_values[ends] = end_values.numpy(force=True)
        return next_values

    def advantages(self, batch: Transitions, values: Array, lam: float) -> Array:
        """Generalised advantage estimates, given V(s). Call it once for a batch."""
        rewards, next_values = self.scaled_rewards(batch), self.next_values(batch, values)
        return gae(rewards, values, next_values, batch.terminated, batch.last, self.gamma, lam)

    def fit_critic(
        self, features: Tensor, targets: Tensor, optimizer: Optimizer, lr_decay: float
    ) -> float:
        """Regress V on fixed features, for ``value_epochs``. Returns the last squared error."""
        c, loss = self.config, targets.new_zeros(())
        parts = max(1, round(len(targets) / c.minibatch_size))
        for _ in range(c.value_epochs):
            order = to_tensor(self.rng.permutation(len(targets)), self.net.device)
            columns = (t.index_select(0, order) for t in (features, targets.unsqueeze(1)))
            for x, target in zip(*(t.tensor_split(parts) for t in columns), strict=True):
                loss = torch.nn.functional.mse_loss(self.net.critic.forward(x), target)
                optimizer.minimise(loss, lr_decay)
        return loss.item()
