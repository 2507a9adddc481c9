"""Proximal policy optimisation (Schulman et al. 2017)."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import torch

from irlkit.core.config import check, fill
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Metrics
from irlkit.functional.losses import (
    adapt_kl_penalty,
    clipped_surrogate,
    kl_surrogate,
    sampled_kl,
    standardised,
)
from irlkit.functional.returns import Schedule, decay
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.nets.torsos import Cnn
from irlkit.rl.on_policy import OnPolicy, Rollout

#: Demonstrated steps in an update, while PPO is cloning.
CLONED_ROWS = 128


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


class Cloning(NamedTuple):
    """A further term of PPO's loss: ``weight`` · −log π(a|s), on a sample of ``steps``."""

    steps: Transitions
    weight: float
    #: What the schedules go by meanwhile, in place of the share of the budget that is left.
    remaining: float


class PPO(OnPolicy):
    """An actor-critic that maximises a clipped or KL-penalised surrogate of the return."""

    state = ("net", "optimizer", "returns", "kl_penalty", "rng", "steps")

    def __init__(self, env: AnyEnv | Task, config: PPOConfig | None = None, seed: int = 0) -> None:
        task = Task.of(env)
        c = fill(config, PPOConfig, _defaults(task))
        super().__init__(task, c, seed)
        self.optimizer = Optimizer(
            self.net.parameters(),
            c.learning_rate,
            max_norm=c.max_grad_norm,
            eps=1e-5,
            muon=self.net.hidden_matrices() if c.optimizer == "muon" else (),
        )
        self.kl_penalty = 1.0
        #: Set for as long as PPO is to clone as well.
        self.cloning: Cloning | None = None

    @property
    def remaining(self) -> float:
        return self.cloning.remaining if self.cloning else super().remaining

    def improve(self, rollout: Rollout) -> Metrics:
        c, net, (batch, x, actions) = self.config, self.net, rollout
        with torch.no_grad():
            # The first rollout was played before the inputs' statistics were known.
            if self.steps == 0 or "values" not in batch.extras:
                outputs, values = net.forward(x)
            else:
                outputs, values = (
                    to_tensor(batch.extras[k], net.device) for k in ("outputs", "values")
                )
            old_log_probs, _ = net.distribution(outputs, actions)
            estimates = self.advantages(batch, values.numpy(force=True), c.gae_lambda)
            advantages = to_tensor(estimates, net.device)
            per_step = torch.stack([old_log_probs, standardised(advantages), advantages + values])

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
                if also := self.cloning:
                    shown = self.rng.integers(len(also.steps), size=CLONED_ROWS)
                    loss = loss.add(net.cloning_loss(also.steps, shown), alpha=also.weight)
                self.optimizer.minimise(loss, lr_decay)
                log_ratios.append(log_ratio.detach())

        kl = float(sampled_kl(torch.cat(log_ratios)))
        if c.objective == "kl":
            self.kl_penalty = adapt_kl_penalty(self.kl_penalty, kl, c.kl_target)
        return {"kl": kl, "entropy": entropy.item(), "value_loss": value_loss.item()}
