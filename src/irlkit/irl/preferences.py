"""A reward from preferences (Christiano et al. 2017) and from rankings (Brown et al. 2019)."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from irlkit.core.config import check, fill
from irlkit.core.hardware import seeded
from irlkit.core.protocols import Agent, Encoder
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Json, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.data.replay import Replay, segments
from irlkit.imitation.holder import identify
from irlkit.irl.comparisons import Comparisons, Judge, Rankings, ask, read_rankings
from irlkit.irl.reward_learner import RewardConfig, RewardLearner, reward_defaults
from irlkit.irl.trajectories import segment_values
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.rewards.model import inputs
from irlkit.storage.files import fingerprint


@dataclass(frozen=True)
class PreferencesConfig(RewardConfig):
    """Settings of :class:`Preferences`. Fields left at None are chosen from the spaces."""

    #: Ranked episodes are compared on random windows of this many steps, or whole if shorter.
    window: int = 200
    #: Steps in a clip that the judge sees.
    length: int = 16
    #: Questions to the judge in the whole run, and the clips in each.
    queries: int = 500
    clips: int = 2
    #: The share of the questions that is asked at the start. The rest are spread evenly.
    first_share: float = 0.1
    #: Clips come from this many of the agent's latest steps.
    replay_steps: int = 8192
    #: Updates before the agent first learns: 300 with rankings, and otherwise 100.
    pretrain_updates: int | None = None
    #: With a judge: questions, and then ``updates`` steps, after each ``update_every`` steps.
    updates: int = 16
    update_every: int = 2048
    #: Pairs in an update: 8 with rankings, and otherwise 32.
    batch_size: int | None = None
    learning_rate: float = 1e-3
    weight_decay: float = 0.1
    #: The weight of the penalty on g².
    l2: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        positive = "length queries first_share replay_steps pretrain_updates updates update_every"
        check(self, f"{positive} window batch_size learning_rate", fractions="first_share")
        if self.clips < 2:
            raise ValueError(f"PreferencesConfig.clips must be 2 or more, got {self.clips!r}.")


class Preferences(RewardLearner):
    """Fits g to comparisons by P(a is better than b) = sigmoid(Σ_a g − Σ_b g), for an agent.

    Args:
        env: Read for its spaces.
        demos: Episodes of any skill, which ``rankings`` refer to. Their rewards are never read.
        config: The settings.
        encoder: As for :class:`AIRL`.
        learner: The agent; by default a new PPO.
        seed: Seeds the weights, the sampling and the environment's resets.
        rankings: Lists of numbers of episodes in ``demos``, each with the best first. A pairwise
            preference is a list of two. Windows of the episodes are compared, as in T-REX.
        judge: Is given a list of clips of the agent's play, each an :class:`Episode` without
            rewards. It returns a number for each, higher for a better one, or None to pass. Only
            the order counts, and equal numbers are a tie.
    """

    state = (
        "model", "optimizer", "agent", "comparisons", "recent", "rng", "steps", "waiting", "asked",
    )  # fmt: skip

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos | None = None,
        config: PreferencesConfig | None = None,
        encoder: Encoder | None = None,
        learner: Agent | None = None,
        seed: int = 0,
        *,
        rankings: Rankings | None = None,
        judge: Judge | None = None,
    ) -> None:
        if (demos is None) != (rankings is None) or (rankings is None and judge is None):
            raise ValueError("Preferences needs demos with rankings of them, or a judge, or both.")
        if not (judge is None or callable(judge)):
            raise TypeError(f"judge must be a function of a list of clips, got {judge!r}.")
        updates, pairs = (100, 32) if rankings is None else (300, 8)
        defaults = {"pretrain_updates": updates, "batch_size": pairs}
        c = fill(config, PreferencesConfig, reward_defaults(Task.of(env)) | defaults)
        super().__init__(
            env, None if demos is None else require_demos(demos, env), c, learner, seed
        )
        self.judge, self.comparisons = judge, Comparisons()
        verdicts = [] if rankings is None else read_rankings(rankings, len(self.demos or ()))
        self.ranked = fingerprint(verdicts) if verdicts else None
        encoder = self.fitted(encoder)
        with seeded(int(self.rng.integers(2**31))):
            self.model = self.new_model(encoder)
        self.optimizer = Optimizer(
            self.model.parameters(), c.learning_rate, weight_decay=c.weight_decay
        )
        if self.demos is not None:
            episodes = self.model.encoded(self.demos.transitions())
            self.model.head.observe(inputs(episodes), episodes.actions)
            self.comparisons.add(episodes, verdicts)
        self.recent = Replay(c.replay_steps)
        #: Steps since the reward was last updated, and questions so far.
        self.waiting = self.asked = 0

    @property
    def horizon(self) -> int:
        # A clip cannot span two rollouts.
        return max(super().horizon, 2 * self.config.length if self.judge is not None else 0)

    def learn(self, batch: Transitions) -> Metrics:
        c, batch, metrics = self.config, self.model.encoded(batch), Metrics()
        if first := self.steps == 0:
            self.model.head.observe(inputs(batch), batch.actions)
        if self.judge is not None:
            self.recent.add(batch)
            self.waiting += len(batch)
        if first or self.waiting >= c.update_every:
            self.waiting = 0
            if self.judge is not None:
                self._consult(self.judge)
            if self.comparisons:
                metrics = self._fit(c.pretrain_updates if first else c.updates)
        return self.teach(batch) | metrics | {"comparisons": len(self.comparisons)}

    def _consult(self, judge: Judge) -> None:
        """Ask the questions that are due."""
        c, data = self.config, self.recent.data
        due = math.ceil(c.queries * (1 - (1 - c.first_share) * self.remaining)) - self.asked
        if due <= 0:
            return
        cut = segments(data, self.recent.rows(4 * due * c.clips, self.rng), c.length, due * c.clips)
        # A clip that a rollout or a time limit cuts short would be judged by its length.
        whole = np.flatnonzero((cut.real | cut.absorbed)[:, -1])
        whole = whole[: len(whole) // c.clips * c.clips]
        if not len(whole):
            return
        rows, real = cut.rows[whole], cut.real[whole]
        last = np.zeros(real.sum(), bool)
        last[real.sum(axis=1).cumsum() - 1] = True
        clips = replace(data.take(rows[real]).compact(), last=last)
        groups = np.arange(len(whole)).reshape(-1, c.clips)
        answers = [(group, ask(judge, clips, group)) for group in groups]
        self.comparisons.add(clips, [(group, x) for group, x in answers if x is not None])
        self.asked += len(groups)

    def _fit(self, updates: int) -> Metrics:
        c, losses = self.config, []
        length = c.length if self.demos is None else c.window
        for _ in range(updates):
            cut, chances = self.comparisons.draw(c.batch_size, length, self.rng)
            sums, squares = segment_values(self.model, self.comparisons.clips.data, cut)
            margins = sums[::2] - sums[1::2]
            loss = binary_cross_entropy_with_logits(margins, to_tensor(chances, margins.device))
            self.optimizer.minimise(loss + c.l2 * squares)
            losses.append(loss.item())
        # The preferred clips stand in for an expert, and the others for a novice.
        self.model.endings.copy_(torch.from_numpy(self.comparisons.endings()))
        return {"preference_loss": float(np.mean(losses))}

    def describe(self) -> Json:
        return {**super().describe(), "rankings": self.ranked, "judge": identify(self.judge)}
