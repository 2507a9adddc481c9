"""What the adversarial methods share: a classifier of expert against agent, and the agent."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from irlkit.core.config import check
from irlkit.core.hardware import seeded
from irlkit.core.protocols import Agent, Encoder
from irlkit.core.task import Task
from irlkit.core.transitions import Chosen, Transitions
from irlkit.core.types import AnyEnv, Array, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.data.replay import Replay
from irlkit.functional.losses import logistic_loss
from irlkit.functional.returns import Schedule, decay
from irlkit.irl.reward_learner import RewardConfig, RewardLearner, reward_defaults
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.rewards.model import RewardModel, inputs
from irlkit.rl.off_policy import OffPolicy

CHUNK = 512
#: The quantile of log π on the agent's own actions, below which that term is held.
LOG_PI_FLOOR = 0.1
#: A discriminator is saturated after this many rounds below this loss; chance is 1.39.
SATURATED_ROUNDS, SATURATED_LOSS = 10, 0.05

#: The expert's steps and the agent's, each with the ``(updates, batch_size)`` rows to train on.
Samples: TypeAlias = tuple[Chosen, Chosen]


@dataclass(frozen=True)
class AdversarialConfig(RewardConfig):
    """Settings that the adversarial methods share. Those left at None follow from the spaces."""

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
    #: ``reward`` has the head's weights averaged over the run, and not its last ones. The last
    #: tell the expert from a good agent, which says little to a new one.
    average: bool = True
    #: Flattens the reward above this quantile of its values on the demonstrations, so that no
    #: state is worth seeking just because no other play has reached it. 1 turns that off.
    ceiling: float | None = None
    #: The weight of ‖∇g‖² between the expert's steps and the agent's (Gulrajani et al. 2017, but
    #: centred on 0). It keeps g smooth where the two are easy to tell apart, as on MuJoCo.
    gradient_penalty: float = 0.0

    def __post_init__(self) -> None:
        positive = "updates update_every batch_size replay_steps learning_rate reward_clip"
        check(self, positive, fractions="ceiling")


def adversarial_defaults(task: Task, learner: Agent | None = None) -> dict[str, Any]:
    """Values for the unset fields of :class:`AdversarialConfig`."""
    shared = {**reward_defaults(task), "learning_rate": 3e-4}
    if task.pixels:
        every = 1024 if task.small_pixels else 2048
        return {"updates": 4, "update_every": every, "ceiling": 1.0, **shared}
    if isinstance(learner, OffPolicy):
        # It needs far fewer steps than PPO does, so the reward must learn in as few.
        return {"updates": 16, "update_every": 512, "ceiling": 0.1, **shared}
    return {"updates": 8, "update_every": 1024, "ceiling": 0.1, **shared}


class Adversarial(RewardLearner):
    """Trains a reward against an agent, and that agent on the reward.

    A method defines ``losses``, and may define ``relabel`` and ``remember``.
    """

    state: ClassVar[tuple[str, ...]] = (
        "model", "extra", "optimizer", "agent", "recent", "rng", "steps", "waiting",
        "mean_weights", "rounds",
    )  # fmt: skip
    demos: Demos

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos,
        config: Any,
        encoder: Encoder | None,
        learner: Agent | None,
        seed: int,
    ) -> None:
        super().__init__(env, require_demos(demos, env), config, learner, seed)
        encoder = self.fitted(encoder)
        with seeded(int(self.rng.integers(2**31))):
            self.model = self.new_model(encoder)
            self.extra = self.extra_networks()
        self.expert = self.model.encoded(self.demos.transitions())
        self.observe(self.expert)
        self.count_expert_endings(self.expert)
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
                absorbed = self.model.final_values(data, ended)
                loss = loss + nn.functional.softplus(sign * absorbed).sum() / len(rows)
        accuracy = float(torch.cat([expert > 0, agent < 0]).float().mean())
        return loss, {"discriminator_loss": loss.item(), "discriminator_accuracy": accuracy}

    def log_pi(self, data: Transitions, rows: Array) -> Tensor:
        """The term log π(a|s) of a discriminator; 0 for demonstrations without actions."""
        if self.expert.actions is None:
            return torch.zeros(rows.shape, device=self.model.head.device)
        values, space = self.log_probs(data, rows), self.task.action_space
        if self.task.pixels or not isinstance(space, spaces.Box) or space.low.size == 1:
            return values
        # Over several continuous axes, an expert's action lies tens of nats below the agent's own.
        # Unbounded, that alone tells the two apart, and g learns to offset it and nothing else.
        own = self.recent.latest(CHUNK)
        return values.clamp(min=self.log_probs(own, np.arange(len(own))).quantile(LOG_PI_FLOOR))

    def log_probs(self, data: Transitions, rows: Array) -> Tensor:
        """The agent's log π(a|s), in the shape of ``rows``."""
        assert data.actions is not None
        unique, places = np.unique(rows, return_inverse=True)
        chunks = np.split(unique, range(CHUNK, len(unique), CHUNK))
        values = torch.cat([self.agent.log_prob(data.obs(c), data.actions[c]) for c in chunks])
        return values.to(self.model.head.device)[to_tensor(places.reshape(rows.shape))]

    @property
    def reward(self) -> RewardModel:
        """A snapshot of the reward."""
        snapshot = self.model.snapshot()
        if self.rounds and self.config.average:
            for weights, mean in zip(snapshot.head.parameters(), self.mean_weights, strict=True):
                weights.copy_(mean)
            rows = np.random.default_rng(0).integers(len(self.expert), size=2048)
            snapshot.fit_ceiling(self.expert, rows, self.config.ceiling)
        return snapshot

    def observe(self, batch: Transitions) -> None:
        """Fit the heads' input statistics to ``batch`` too."""
        for head in (self.model.head, *self.extra):
            head.observe(inputs(batch), batch.actions)

    def remember(self, batch: Transitions) -> None:
        """Keep the agent's latest steps, for the updates to draw from."""
        self.recent.add(batch)

    def learn(self, batch: Transitions) -> Metrics:
        c, batch = self.config, self.model.encoded(batch)
        if first := not self.recent:
            self.observe(batch)
        self.model.count_endings(batch, expert=False)
        self.remember(batch)
        self.waiting += len(batch)
        logs: dict[str, list[float]] = defaultdict(list)
        # A fifth may be missing, since filler steps between episodes are dropped.
        if first or self.waiting >= 0.8 * c.update_every:
            self.waiting = 0
            draws = self.rng.integers(len(self.expert), size=(c.updates, c.batch_size))
            agents = self.recent.rows(draws.size, self.rng).reshape(draws.shape)
            samples = ((self.expert, draws), (self.recent.data, agents))
            for (loss, metrics), pair in zip(self.losses(samples), updates(samples), strict=False):
                if c.gradient_penalty:
                    shares = self.rng.random((c.batch_size, 1), np.float32)
                    loss = loss + c.gradient_penalty * self.model.steepness(pair, shares)
                self.optimizer.minimise(loss, decay(c.lr_schedule, self.remaining))
                for name, value in metrics.items():
                    logs[name].append(value)
            self.model.fit_ceiling(self.expert, draws.ravel()[:256], c.ceiling)
            self.rounds += 1
            for mean, weights in zip(self.mean_weights, self.model.head.parameters(), strict=True):
                mean.lerp_(weights.detach().cpu(), 1 / self.rounds)
            if "discriminator_loss" in logs:
                self._watch(float(np.mean(logs["discriminator_loss"])))
        metrics = self.teach(batch)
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


def updates(samples: Samples) -> Iterator[Samples]:
    """The samples of one update at a time."""
    (expert, expert_rows), (agent, agent_rows) = samples
    for e, a in zip(expert_rows, agent_rows, strict=True):
        yield (expert, e), (agent, a)
