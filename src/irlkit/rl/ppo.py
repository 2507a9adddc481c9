"""Proximal policy optimisation (Schulman et al. 2017)."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor

from irlkit.core.config import check, fill
from irlkit.core.hardware import seeded
from irlkit.core.learner import BaseLearner
from irlkit.core.protocols import RewardView
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.functional.losses import adapt_kl_penalty, clipped_surrogate, kl_surrogate, sampled_kl
from irlkit.functional.returns import Schedule, decay, discounted_sums, gae
from irlkit.nets.actor import ActorCritic, Architecture, NetworkPolicy
from irlkit.nets.inputs import Moments, to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.nets.torsos import Cnn


@dataclass(frozen=True)
class PPOConfig:
    """Settings of :class:`PPO`. Fields left at None are chosen from the spaces."""

    #: Steps in each environment between updates.
    horizon: int | None = None
    epochs: int | None = None
    minibatch_size: int | None = None
    learning_rate: float | None = None
    lr_schedule: Schedule = "linear"
    #: ``"muon"`` orthogonalises the updates of the hidden layers.
    optimizer: Literal["adam", "muon"] | None = None
    gamma: float | None = None
    gae_lambda: float | None = None
    #: The clipped surrogate, or the one with an adaptive KL penalty.
    objective: Literal["clip", "kl"] = "clip"
    clip: float = 0.2
    clip_schedule: Schedule = "constant"
    kl_target: float = 0.01
    entropy: float | None = None
    value_weight: float = 0.5
    max_grad_norm: float = 0.5
    #: Divide rewards by the running size of returns, so that their unit does not matter.
    scale_rewards: bool = True
    cnn: Cnn = "small"
    #: Widths of the tanh layers after the torso.
    hidden: tuple[int, ...] | None = None
    #: Standardise vectors, and subtract the background from images.
    normalise: bool = True

    def __post_init__(self) -> None:
        positive = "horizon epochs minibatch_size learning_rate clip kl_target max_grad_norm"
        check(self, positive, fractions="gamma gae_lambda")

    @classmethod
    def thesis(cls) -> Self:
        """Table 7.1 of Maathuis (2020) with the Nature CNN, meant for ``num_envs=8``."""
        return cls(
            horizon=128, epochs=4, minibatch_size=256, learning_rate=2.5e-4, optimizer="adam",
            gamma=0.99, gae_lambda=0.95, clip=0.1, entropy=0.01, scale_rewards=False,
            cnn="nature", normalise=False,
        )  # fmt: skip


def _defaults(task: Task) -> dict[str, Any]:
    if task.pixels:
        games = {
            "horizon": 128, "epochs": 2, "minibatch_size": 512, "learning_rate": 1.5e-3,
            "optimizer": "muon", "gamma": 0.99, "gae_lambda": 0.9, "entropy": 0.02, "hidden": (),
        }  # fmt: skip
        # On small images an update is cheap, so more of them reach a result sooner.
        small = {"horizon": 32, "minibatch_size": 128, "gamma": 0.95}
        return games | small if task.small_pixels else games
    return {
        "horizon": 64, "epochs": 8, "minibatch_size": 256, "learning_rate": 2e-3,
        "optimizer": "adam", "gamma": 0.99, "gae_lambda": 0.95, "entropy": 0.003,
        "hidden": (64, 64),
    }  # fmt: skip


class PPO(BaseLearner):
    """An actor-critic that maximises a clipped or KL-penalised surrogate of the return."""

    state = ("net", "optimizer", "returns", "kl_penalty", "rng", "steps")

    def __init__(self, env: AnyEnv | Task, config: PPOConfig | None = None, seed: int = 0) -> None:
        super().__init__(env, seed)
        self.config = c = fill(config, PPOConfig, _defaults(self.task))
        with seeded(seed):
            self.net = ActorCritic(self.task, Architecture(c.cnn, c.hidden or (), c.normalise))
        self.optimizer = Optimizer(
            self.net.parameters(),
            self.config.learning_rate,
            max_norm=c.max_grad_norm,
            eps=1e-5,
            muon=self.net.hidden_matrices() if c.optimizer == "muon" else (),
        )
        self.returns = Moments()
        self.kl_penalty = 1.0
        self._acting: ActorCritic | None = None

    def load_state_dict(self, state: Json) -> None:
        super().load_state_dict(state)
        self._acting = None

    @property
    def horizon(self) -> int:
        return int(self.config.horizon)

    @property
    def gamma(self) -> float:
        return float(self.config.gamma)

    @property
    def policy(self) -> NetworkPolicy:
        """A snapshot that takes the most likely action."""
        return NetworkPolicy.snapshot(self.net)

    @torch.no_grad()
    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        if not self.task.pixels:
            # A small network evaluates the whole rollout later for less than it would cost now.
            return self.net.distribution.choose(self.net.outputs(obs), self.rng), {}
        if self._acting is None:
            self._acting = self.net.for_acting()
        outputs, values = self._acting.forward(self._acting.torso.prepare(obs))
        extras = {"outputs": outputs.numpy(force=True), "values": values.numpy(force=True)}
        return self.net.distribution.choose(outputs, self.rng), extras

    @torch.no_grad()
    def log_prob(self, obs: Array, actions: Array) -> Tensor:
        return self.net.log_prob(obs, actions)

    def learn(self, batch: Transitions, view: RewardView | None = None) -> Metrics:
        c, net, self._acting = self.config, self.net, None
        batch = view(batch) if view else batch
        assert batch.actions is not None
        if first := self.steps == 0:
            net.torso.observe(batch.frames)
        x = net.torso.prepare(batch.obs())
        actions = net.distribution.prepare(batch.actions, net.device)
        with torch.no_grad():
            if first or "values" not in batch.extras:
                outputs, values = net.forward(x)
            else:
                outputs, values = (
                    to_tensor(batch.extras[k], net.device) for k in ("outputs", "values")
                )
            old_log_probs, _ = net.distribution(outputs, actions)
            advantages = to_tensor(self._advantages(batch, values.numpy(force=True)), net.device)
            targets = advantages + values
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
            per_step = torch.stack([old_log_probs, advantages, targets])

        lr_decay = decay(c.lr_schedule, self.remaining)
        clip = c.clip * decay(c.clip_schedule, self.remaining)
        parts = max(1, round(len(batch) / c.minibatch_size))
        for _ in range(c.epochs):
            log_ratios = []
            order = to_tensor(self.rng.permutation(len(batch)), net.device)
            shuffled = (order, actions.index_select(0, order), *per_step.index_select(1, order))
            minibatches = zip(*(column.tensor_split(parts) for column in shuffled), strict=True)
            for rows, taken, old, advantage, target in minibatches:
                outputs, values = net.forward(x.index_select(0, rows))
                log_probs, entropy = net.distribution.forward(outputs, taken)
                log_ratio = log_probs - old
                if c.objective == "clip":
                    loss = clipped_surrogate(log_ratio, advantage, clip)
                else:
                    loss = kl_surrogate(log_ratio, advantage, self.kl_penalty)
                value_loss = torch.nn.functional.mse_loss(values, target)
                loss = loss.add(value_loss, alpha=c.value_weight)
                if c.entropy:
                    loss = loss.sub(entropy, alpha=c.entropy)
                self.optimizer.minimise(loss, lr_decay)
                log_ratios.append(log_ratio.detach())

        kl = float(sampled_kl(torch.cat(log_ratios)))
        if c.objective == "kl":
            self.kl_penalty = adapt_kl_penalty(self.kl_penalty, kl, c.kl_target)
        if not first:
            net.torso.observe(batch.frames)
        self.steps += len(batch)
        return {"kl": kl, "entropy": entropy.item(), "value_loss": value_loss.item()}

    def _advantages(self, batch: Transitions, values: Array) -> Array:
        c, rewards = self.config, batch.rewards
        assert rewards is not None
        if c.scale_rewards:
            self.returns.update(to_tensor(discounted_sums(rewards, c.gamma, batch.last)))
            rewards = rewards / (float(self.returns.std.hypot(self.returns.mean)) or 1.0)
        next_values = np.roll(values, -1)
        ends = np.flatnonzero(batch.last)
        _, end_values = self.net(self.net.torso.prepare(batch.next_obs(ends)))
        next_values[ends] = end_values.numpy(force=True)
        return gae(
            rewards, values, next_values, batch.terminated, batch.last, c.gamma, c.gae_lambda
        )
