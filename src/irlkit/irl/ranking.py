"""Ranks segments of the demonstrations above segments of worse play.

A discriminator at its optimum says little about states that its latest opponent never visits. The
negatives here span every level of skill, so the reward also guides an agent that starts afresh.
Ranking against a noisy clone is the idea of D-REX (Brown et al. 2019).
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from irlkit.core.config import check
from irlkit.core.learner import Stateful
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Metrics
from irlkit.data.replay import Replay, segments
from irlkit.functional.losses import ranking_loss
from irlkit.nets.inputs import to_tensor
from irlkit.rewards.heads import Head
from irlkit.rewards.model import inputs

#: Starts drawn for each segment, of which those that are not cut short are preferred.
CANDIDATES = 3
#: Two segments are ranked by the clone's mean agreement where it differs by more than this.
AGREEMENT_MARGIN = 0.15
#: The difference in g between a step that the clone agrees with and one that it rejects.
AGREEMENT_SIZE = 2.0
#: Among more actions, some tend to do the same. An agent can then play well and still disagree
#: with the clone, and ranking by agreement would turn the reward against it.
FEW_ACTIONS = 3


@dataclass(frozen=True)
class RankingConfig:
    """Settings of AIRL's ranking stage. Fields left at None are chosen from the spaces."""

    #: Steps of the noisy clone, which count towards the budget and take at most a third of it.
    #: A smaller pool shrinks the two numbers of updates below in proportion.
    pool_steps: int | None = None
    #: The shares of random actions in the clone's rollouts, in rising order.
    noise: tuple[float, ...] = (0.1, 0.3, 0.6, 1.0)
    #: The weight of ranking less noisy rollouts above noisier ones.
    noise_weight: float | None = None
    #: 0 makes no clone, and fills the pool with random play.
    clone_updates: int = 600
    #: Updates of the reward on the ranking loss alone, before the agent starts.
    pretrain_updates: int = 800
    learning_rate: float = 1e-3
    length: int = 32
    #: Expert segments in an update; there are twice as many others.
    segments: int = 6
    #: Weights of the penalties on |g| and g². The first makes the reward sparse.
    l1: float | None = None
    l2: float | None = None
    #: The agent's past steps that are kept, evenly over the run.
    history_steps: int = 100_000
    #: The longest that a random action is held. Long bursts show what stalling looks like.
    longest_burst: int | None = None
    #: The weight of ranking any two segments by how far the clone agrees with their actions.
    #: It orders the agent's own attempts, so that stalling is no refuge for a new agent.
    agreement_weight: float | None = None
    #: The weight of a squared error that pulls g(s′) towards the agreement with the step to s′.
    agreement_pull: float | None = None

    def __post_init__(self) -> None:
        check(self, "pool_steps learning_rate length segments history_steps longest_burst")
        if not self.noise or [0, *self.noise, 1] != sorted([0, *self.noise, 1]):
            raise ValueError(f"RankingConfig.noise must rise within 0 to 1, got {self.noise!r}.")


def ranking_defaults(task: Task) -> dict[str, Any]:
    """Values for the unset fields of :class:`RankingConfig`."""
    by_noise = {
        "noise_weight": 1.0, "agreement_weight": 0.0, "agreement_pull": 0.0, "longest_burst": 16,
    }  # fmt: skip
    if not task.pixels or task.small_pixels:
        return {"pool_steps": 16_384, "l1": 0.0, "l2": 0.1, **by_noise}
    if getattr(task.action_space, "n", math.inf) > FEW_ACTIONS:
        return {"pool_steps": 65_536, "l1": 0.6, "l2": 0.0, **by_noise}
    return {
        "pool_steps": 32_768, "l1": 0.6, "l2": 0.0,
        "noise_weight": 0.0, "agreement_weight": 2.0, "agreement_pull": 0.3, "longest_burst": 96,
    }  # fmt: skip


class Ranking(Stateful):
    """The negatives, and the loss over them. Their ``rewards`` are the clone's agreement."""

    state = ("pool", "history")

    def __init__(self, config: Any, absorbing: bool, cloned: bool) -> None:
        self.config, self.absorbing = config, absorbing
        # Without a clone, the rollouts are all equally random.
        self.noise_weight = config.noise_weight if cloned else 0.0
        self.pool = [Replay(2 * config.pool_steps // len(config.noise)) for _ in config.noise]
        self.history = Replay(config.history_steps)

    def add_to_pool(self, batch: Transitions) -> None:
        """Keep a rollout of the noisy clone, each level of noise apart."""
        for level, replay in enumerate(self.pool):
            rows = np.flatnonzero(batch.extras["level"] == level)
            replay.add(_for_head(batch).take(rows).compact())

    def add_to_history(self, batch: Transitions, budget: int, rng: np.random.Generator) -> None:
        """Keep a share of the agent's rollout, such that the whole ``budget`` is represented."""
        runs = batch.last.cumsum() - batch.last
        kept = rng.random(runs[-1] + 1) < 0.9 * self.history.capacity / max(budget, 1)
        self.history.add(_for_head(batch).take(np.flatnonzero(kept[runs])).compact())

    def loss(
        self, head: Head, expert: Transitions, recent: Replay, rng: np.random.Generator
    ) -> tuple[Tensor, Metrics]:
        """A pairwise logistic loss on Σg/√L, plus the penalties on g."""
        c = self.config
        # The pool, the agent's past and its present are drawn equally often.
        sources = [*self.pool, self.history, recent]
        odds = np.array([*[1] * len(self.pool), *[len(self.pool)] * 2]) * list(map(bool, sources))
        counts = rng.multinomial(2 * c.segments, odds / odds.sum())
        draws = [(expert, rng.integers(len(expert), size=CANDIDATES * c.segments))]
        draws += [
            (source.data, source.rows(CANDIDATES * count, rng))
            for source, count in zip(sources, counts, strict=True)
            if count
        ]
        stacks, masks, agreement = [], [], []
        for data, starts in draws:
            rows, real, absorbed = segments(data, starts, c.length, len(starts) // CANDIDATES)
            absorbed &= self.absorbing
            index = np.where(absorbed[..., None], data.next_index[rows], data.index[rows])
            stacks.append(inputs(data)[index.reshape(rows.size, -1)])
            masks.append(real | absorbed)
            if data is not expert and data.rewards is not None:
                agreement.append(data.rewards[rows])
        used = to_tensor(np.concatenate(masks), head.device)
        g = head(np.concatenate(stacks)).view(-1, c.length)
        # The mean, so that a segment that is cut short is not judged by its length.
        scores = math.sqrt(c.length) * (g * used).sum(1) / used.sum(1)
        rank = to_tensor(np.repeat(np.arange(-1, len(sources)), [c.segments, *counts]), head.device)
        shown, pooled = rank < 0, (rank >= 0) & (rank < len(self.pool))
        expert_above = shown[:, None] & ~shown
        calmer_above = (rank[:, None] < rank) & pooled[:, None] & pooled
        loss = ranking_loss(scores, expert_above)
        loss = loss + self.noise_weight * ranking_loss(scores, calmer_above)
        penalty = (c.l1 * g.abs() + c.l2 * g.square())[used].mean()
        if agreement:
            agreed = np.concatenate([np.ones((c.segments, c.length), np.float32), *agreement])
            loss = loss + self._agreement_loss(g, scores, used, to_tensor(agreed, head.device))
        ordered = float((scores[:, None] > scores)[expert_above].float().mean())
        return loss + penalty, {"ranking_accuracy": ordered}

    def _agreement_loss(self, g: Tensor, scores: Tensor, used: Tensor, agreed: Tensor) -> Tensor:
        c = self.config
        means = ((agreed * used).sum(1) / used.sum(1))[c.segments :]
        ranked = ranking_loss(scores[c.segments :], means[:, None] > means + AGREEMENT_MARGIN)
        # An action shows in the state that follows it.
        errors = (g[:, 1:] - AGREEMENT_SIZE * (agreed[:, :-1] - agreed.mean()))[used[:, 1:]]
        pull = errors.square().sum() / max(len(errors), 1)
        return ranked.mul(c.agreement_weight).add(pull, alpha=c.agreement_pull)


def _for_head(batch: Transitions) -> Transitions:
    """Only what a head reads: with an encoder, the codes stand in for the frames."""
    return replace(batch, frames=inputs(batch), codes=None, actions=None, extras={})
