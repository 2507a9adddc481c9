"""What the adversarial methods share: a classifier of expert against agent, and the agent."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from irlkit.core.config import check
from irlkit.core.hardware import seeded
from irlkit.core.learner import BaseLearner
from irlkit.core.protocols import Agent, Encoder, Policy
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.data.replay import Replay
from irlkit.encoders.base import Reconstructor
from irlkit.encoders.fit import fit_encoder
from irlkit.functional.losses import logistic_loss
from irlkit.functional.returns import Schedule, decay
from irlkit.nets.optimizer import Optimizer
from irlkit.rewards.heads import HeadShape
from irlkit.rewards.model import RewardModel, inputs
from irlkit.rl.ppo import PPO, PPOConfig
from irlkit.storage.files import fingerprint
from irlkit.storage.saving import encoder_state

#: The reward's normaliser weighs about this many of the latest steps.
NORMALISER_MEMORY = 20_000
#: A discriminator is saturated after this many rounds below this loss; chance is 1.39.
SATURATED_ROUNDS, SATURATED_LOSS = 10, 0.05

#: The expert's steps and the agent's, each with the ``(updates, batch_size)`` rows to train on.
Samples: TypeAlias = tuple[tuple[Transitions, Array], tuple[Transitions, Array]]


@dataclass(frozen=True)
class AdversarialConfig:
    """Settings that AIRL and GAIL share. Fields left at None are chosen from the spaces."""

    #: Settings of the PPO that is built when no ``learner`` is given.
    ppo: PPOConfig | None = None
    #: The discriminator takes ``updates`` steps after each ``update_every`` environment steps.
    updates: int | None = None
    update_every: int | None = None
    #: Expert steps in an update; there are as many of the agent's.
    batch_size: int = 128
    #: The agent's steps are drawn from this many of its latest.
    replay_steps: int = 8192
    learning_rate: float | None = None
    lr_schedule: Schedule = "linear"
    weight_decay: float = 0.1
    head: HeadShape = field(default_factory=HeadShape)
    #: ``reward`` has the head's weights averaged over the run, and not its last ones. The last
    #: tell the expert from a good agent, which says little to a new one.
    average: bool = True
    #: Flattens the reward above this quantile of its values on the demonstrations, so that no
    #: state is worth seeking just because no other play has reached it. 1 turns that off.
    ceiling: float | None = None
    #: Bounds the standardised reward.
    reward_clip: float = 20.0
    #: Learn what ending an episode is worth. Off by default for the arcade games, whose frames
    #: do not show the score or the lives: there, learners bootstrap through an episode's end.
    absorbing: bool | None = None

    def __post_init__(self) -> None:
        positive = "updates update_every batch_size replay_steps learning_rate reward_clip"
        check(self, positive, fractions="ceiling")


def adversarial_defaults(task: Task) -> dict[str, Any]:
    """Values for the unset fields of :class:`AdversarialConfig`."""
    shared = {"absorbing": not task.arcade, "ppo": PPOConfig(), "learning_rate": 3e-4}
    if task.pixels:
        every = 1024 if task.small_pixels else 2048
        return {"updates": 4, "update_every": every, "ceiling": 1.0, **shared}
    return {"updates": 8, "update_every": 1024, "ceiling": 0.1, **shared}


class Adversarial(BaseLearner):
    """Trains a reward against an agent, and that agent on the reward.

    A method defines ``losses``, and may define ``relabel``.
    """

    state: ClassVar[tuple[str, ...]] = (
        "model", "extra", "optimizer", "agent", "recent", "rng", "steps", "waiting",
        "mean_weights", "rounds",
    )  # fmt: skip
    uses_reward = False

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos,
        config: Any,
        encoder: Encoder | None,
        learner: Agent | None,
        seed: int,
    ) -> None:
        super().__init__(env, seed)
        self.config, self.demos = config, require_demos(demos, self.task)
        self.agent: Agent = PPO(self.task, config.ppo, seed) if learner is None else learner
        if not hasattr(self.agent, "log_prob"):
            raise TypeError(f"learner must maximise a reward, as irlkit.PPO does; got {learner!r}.")
        self.agent.task.require_same_spaces(self.task, "The learner")
        if isinstance(encoder, Reconstructor) and not encoder.fitted:
            encoder = fit_encoder(deepcopy(encoder), self.demos, seed=seed)
        # Another stream than the agent's, which was given the same seed.
        self.rng = np.random.default_rng([seed, 1])
        with seeded(int(self.rng.integers(2**31))):
            self.model = RewardModel(
                self.task, encoder, config.head, self.agent.gamma, config.reward_clip,
                config.absorbing,
            )  # fmt: skip
            self.extra = self.extra_networks()
        self.expert = self.model.encoded(self.demos.transitions())
        self.observe(self.expert)
        self.model.count_endings(self.expert, expert=True)
        if config.absorbing:
            _warn_of_unmarked_ends(self.expert, self.task.time_limit)
        self.optimizer = Optimizer(
            [*self.model.parameters(), *self.extra.parameters()],
            config.learning_rate,
            weight_decay=config.weight_decay,
        )
        self.recent = Replay(config.replay_steps)
        #: Steps since the discriminator was last updated.
        self.waiting = 0
        self.saturated = 0
        #: The reward head's weights, averaged over that many rounds of updates.
        self.mean_weights = [torch.zeros(p.shape) for p in self.model.head.parameters()]
        self.rounds = 0

    def extra_networks(self) -> nn.ModuleList:
        """Heads to train beside the reward's."""
        return nn.ModuleList()

    def losses(self, samples: Samples) -> Iterator[tuple[Tensor, Metrics]]:
        """Yield a loss and its metrics for each update."""
        raise NotImplementedError

    def classify(self, pair: Samples, logits: Tensor) -> tuple[Tensor, Metrics]:
        """The logistic loss of the expert's logits followed by the agent's.

        Each termination adds a step in its last state, which absorbs (Kostrikov et al. 2019).
        """
        expert, agent = logits.chunk(2)
        loss = logistic_loss(expert, agent)
        for (data, rows), sign in zip(pair, (-1, 1), strict=True):
            if self.config.absorbing and len(ended := rows[data.terminated[rows]]):
                absorbed = self.model.head(inputs(data)[data.next_index[ended]])
                loss = loss + nn.functional.softplus(sign * absorbed).sum() / len(rows)
        accuracy = float(torch.cat([expert > 0, agent < 0]).float().mean())
        return loss, {"discriminator_loss": loss.item(), "discriminator_accuracy": accuracy}

    def relabel(self, batch: Transitions, raw: Array | None) -> Transitions:
        """The agent's view of experience. ``raw`` is its g(s), where that is known already."""
        return self.model.view(batch, raw)

    @property
    def horizon(self) -> int:
        return self.agent.horizon

    @property
    def policy(self) -> Policy:
        """A snapshot of the agent's policy."""
        return self.agent.policy

    @property
    def reward(self) -> RewardModel:
        """A snapshot of the state-only reward."""
        snapshot = self.model.snapshot()
        if self.rounds and self.config.average:
            for weights, mean in zip(snapshot.head.parameters(), self.mean_weights, strict=True):
                weights.copy_(mean)
            rows = np.random.default_rng(0).integers(len(self.expert), size=2048)
            snapshot.fit_ceiling(self.expert, rows, self.config.ceiling)
        return snapshot

    @property
    def encoder(self) -> Encoder | None:
        """The frozen copy of the encoder."""
        return self.model.encoder.encoder if self.model.encoder else None

    def plan(self, budget: int) -> None:
        super().plan(budget)
        self.agent.plan(self.agent.steps + budget - self.steps)

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        return self.agent.act(obs)

    def observe(self, batch: Transitions) -> None:
        """Fit the heads' input statistics to ``batch`` too."""
        for head in (self.model.head, *self.extra):
            head.torso.observe(inputs(batch))

    def learn(self, batch: Transitions) -> Metrics:
        c, batch = self.config, self.model.encoded(batch)
        if first := not self.recent:
            self.observe(batch)
        self.model.count_endings(batch, expert=False)
        self.recent.add(batch)
        self.waiting += len(batch)
        logs: dict[str, list[float]] = defaultdict(list)
        # A fifth may be missing, since filler steps between episodes are dropped.
        if first or self.waiting >= 0.8 * c.update_every:
            self.waiting = 0
            draws = self.rng.integers(len(self.expert), size=(c.updates, c.batch_size))
            agents = self.recent.rows(draws.size, self.rng).reshape(draws.shape)
            samples = ((self.expert, draws), (self.recent.data, agents))
            for loss, metrics in self.losses(samples):
                self.optimizer.minimise(loss, decay(c.lr_schedule, self.remaining))
                for name, value in metrics.items():
                    logs[name].append(value)
            self.model.fit_ceiling(self.expert, draws.ravel()[:256], c.ceiling)
            self.rounds += 1
            for mean, weights in zip(self.mean_weights, self.model.head.parameters(), strict=True):
                mean.lerp_(weights.detach().cpu(), 1 / self.rounds)
            self._watch(float(np.mean(logs["discriminator_loss"])))
        raw = self.model.raw(inputs(batch), batch.index)
        self.model.fit_moments(raw, NORMALISER_MEMORY)
        metrics = self.agent.learn(batch, lambda b: self.relabel(b, raw if b is batch else None))
        self.steps += len(batch)
        return metrics | {name: float(np.mean(values)) for name, values in logs.items()}

    def _watch(self, loss: float) -> None:
        self.saturated = self.saturated + 1 if loss < SATURATED_LOSS else 0
        if self.saturated == SATURATED_ROUNDS:
            warnings.warn(
                "The discriminator tells the demonstrations from the agent almost perfectly, so "
                "its reward may guide the agent little. Check that the demonstrations come from "
                "this environment, with the same preprocessing and any score masked. Otherwise "
                "lower `updates` or `learning_rate`, add an encoder, or record more episodes.",
                stacklevel=2,
            )

    def describe(self) -> Json:
        encoder = None
        if self.encoder is not None:
            encoder = f"{type(self.encoder).__name__} {fingerprint(encoder_state(self.encoder))}"
        data = {"demos": self.demos.fingerprint(), "encoder": encoder}
        return {**super().describe(), **data, "learner": self.agent.describe()}


def _warn_of_unmarked_ends(expert: Transitions, time_limit: int | None) -> None:
    lengths = np.diff(np.flatnonzero(expert.last), prepend=-1)
    if time_limit and not expert.terminated.any() and np.median(lengths) < time_limit - 1:
        warnings.warn(
            "The demonstrations stop before the time limit, but none is marked as terminated, so "
            "they are taken for cut recordings of an expert that avoids ending. If they end at a "
            "goal, give their last observations and `terminated` flags.",
            stacklevel=4,
        )


def updates(samples: Samples) -> Iterator[Samples]:
    """The samples of one update at a time."""
    (expert, expert_rows), (agent, agent_rows) = samples
    for e, a in zip(expert_rows, agent_rows, strict=True):
        yield (expert, e), (agent, a)
