"""Adversarial inverse reinforcement learning (Fu, Luo and Levine 2018)."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor, nn

from irlkit.core.config import check, fill
from irlkit.core.protocols import Agent, Encoder
from irlkit.core.task import Task
from irlkit.core.transitions import Chosen, Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.data.demos import Demos
from irlkit.functional.losses import shaped_reward
from irlkit.irl.adversarial import (
    CHUNK,
    Adversarial,
    AdversarialConfig,
    Samples,
    adversarial_defaults,
    updates,
)
from irlkit.irl.finish import Finish
from irlkit.irl.ranking import Ranking, RankingConfig, ranking_defaults
from irlkit.irl.warmup import WarmUp
from irlkit.nets.inputs import to_tensor
from irlkit.rewards.heads import Head, HeadShape
from irlkit.rewards.model import inputs
from irlkit.rl.ppo import PPO, PPOConfig


@dataclass(frozen=True)
class AIRLConfig(AdversarialConfig):
    """Settings of :class:`AIRL`. Fields left at None are chosen from the spaces."""

    #: The ranking stage and its loss. None gives the plain method.
    ranking: RankingConfig | None = field(default_factory=RankingConfig)
    #: The weight of AIRL's own loss beside the ranking loss.
    adversarial_weight: float = 0.2
    #: What the agent maximises: the standardised g, or the paper's log D − log(1 − D).
    agent_reward: Literal["g", "logit"] = "g"
    #: In this last share of the steps the reward is frozen, and PPO also clones the
    #: demonstrations. By default 0.2 on large images where a clone is made, and otherwise 0.
    cloning_share: float | None = None
    #: The weight there of −log π on the demonstrations, beside PPO's loss. It decays to 0.
    cloning_weight: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, fractions="cloning_share")
        if self.cloning_share == 1:
            raise ValueError("AIRLConfig.cloning_share must be below 1, or no reward is learned.")

    @classmethod
    def thesis(cls) -> Self:
        """The plain method, with Table 7.9 of Maathuis (2020). It is meant for ``num_envs=8``."""
        return cls(
            ppo=PPOConfig.thesis(), updates=100, update_every=4096, batch_size=256,
            replay_steps=4096, learning_rate=1e-3, lr_schedule="constant", weight_decay=0.0,
            head=HeadShape(cnn="nature", conv_codes=False), average=False, ceiling=1.0,
            ranking=None, agent_reward="logit",
        )  # fmt: skip

    @classmethod
    def cnn_airl(cls) -> Self:
        """CNN-AIRL (Tucker et al. 2018): a reward standardised and clipped to ±3, and replay."""
        return replace(cls.thesis(), agent_reward="g", reward_clip=3.0, replay_steps=4 * 4096)


class AIRL(Adversarial):
    """Learns a reward g, by default of the state alone, and a policy that maximises it.

    The discriminator is D = exp f / (exp f + π(a|s)), with f = g(s) + γ h(s′) − h(s), so that
    the shaping head h can take up what belongs to the dynamics. By default g is also trained to
    rank the demonstrations above a noisy clone and above the agent's earlier selves. With
    ``state_only=False``, g(s, a) takes the place of g(s), and ranking trains its state term. On
    images, the policy ends by cloning the demonstrations too: see ``cloning_share``.

    Args:
        env: Read for its spaces.
        demos: Their rewards are never read. Without actions, D has no π term and no clone is made.
        config: The settings.
        encoder: A frozen copy feeds the discriminator, while the policy sees pixels. A built-in
            one that was never fitted is first fitted to ``demos``.
        learner: The agent, such as a ``SAC`` or a ``DQN``; by default a new PPO.
        seed: Seeds the weights, the sampling and the environment's resets.
    """

    state = (*Adversarial.state, "warmup", "ranking", "finish")

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos,
        config: AIRLConfig | None = None,
        encoder: Encoder | None = None,
        learner: Agent | None = None,
        seed: int = 0,
    ) -> None:
        task = Task.of(env)
        defaults = adversarial_defaults(task, learner)
        if not task.pixels and getattr(config, "ranking", True):
            # Ranking has done most of the work, and a quick discriminator only unsettles the agent.
            defaults["learning_rate"] = 1e-4
        c = fill(config, AIRLConfig, defaults)
        if c.ranking:
            c = replace(c, ranking=fill(c.ranking, RankingConfig, ranking_defaults(task)))
        super().__init__(task, demos, c, encoder, learner, seed)
        self.warmup = WarmUp(task, self.demos, c.ranking, seed) if c.ranking else None
        self.ranking = self.warmup and Ranking(c.ranking, c.absorbing, bool(self.warmup.clone))
        cloned = self.warmup and self.warmup.clone and isinstance(self.agent, PPO)
        share = 0.2 if cloned and task.pixels and not task.small_pixels else 0.0
        self.config = c = fill(c, AIRLConfig, {"cloning_share": share})
        self.finish = None
        if c.cloning_share:
            self.finish = Finish(self.agent, self.expert, c.cloning_share, c.cloning_weight)

    def extra_networks(self) -> nn.ModuleList:
        self.shaping: Head = self.model.new_head()
        return nn.ModuleList([self.shaping])

    @property
    def _warming(self) -> WarmUp | None:
        return self.warmup if self.warmup and not self.warmup.done else None

    @property
    def _finishing(self) -> Finish | None:
        due = self.finish and 0 < self.finish.start <= self.steps and not self._warming
        return self.finish if due else None

    @property
    def brief_episodes(self) -> int:
        """In the last stage, half of the games restart this often. Long ones show few starts."""
        return self.horizon if self._finishing else 0

    def load_state_dict(self, state: Json) -> None:
        # Runs from before there was a last stage do not record it.
        super().load_state_dict({"finish": None} | state)

    def plan(self, budget: int) -> None:
        if self.finish:
            self.finish.plan(self.steps, budget)
        self._plan_game(self.finish.start if self.finish else budget)

    def _plan_game(self, budget: int) -> None:
        super().plan(budget)
        if warmup := self._warming:
            warmup.plan(budget)
            self.agent.plan(self.agent.steps + budget - warmup.pool_steps)

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        if warmup := self._warming:
            actions, levels = warmup.act(obs, self.steps, self.rng)
            return actions, {"level": levels}
        return self.agent.act(obs)

    def learn(self, batch: Transitions) -> Metrics:
        if finish := self._finishing:
            finish.reward = finish.reward or self.reward
            metrics = finish.learn(batch, self.steps)
            self.steps += len(batch)
            return metrics
        batch = self.model.encoded(self.warmup.judged(batch) if self.warmup else batch)
        if self.ranking and (warmup := self._warming):
            self.ranking.add_to_pool(batch)
            self.model.count_endings(batch, expert=False)
            self.observe(batch)
            self.steps += len(batch)
            if self.steps < warmup.pool_steps:
                return {}
            metrics = self._pretrain(
                self.ranking, warmup.updates(self.config.ranking.pretrain_updates)
            )
            self.model.fit_moments(self.model.raw_steps(batch), memory=0)
            warmup.done = True
            self._plan_game(self.budget)
            return metrics
        if self.ranking:
            self.ranking.add_to_history(batch, self.budget, self.rng)
        return super().learn(batch)

    def observe(self, batch: Transitions) -> None:
        # Once the heads are trained, new statistics would shift what they have learned.
        if self.steps == 0 or self._warming:
            super().observe(batch)

    def _pretrain(self, ranking: Ranking, count: int) -> Metrics:
        boost = self.config.ranking.learning_rate / self.config.learning_rate
        metrics: Metrics = {}
        for step in range(count):
            loss, metrics = ranking.loss(self.model.head, self.expert, self.recent, self.rng)
            self.optimizer.minimise(loss, boost * (1 - step / count))
        return metrics

    def losses(self, samples: Samples) -> Iterator[tuple[Tensor, Metrics]]:
        # π is fixed throughout these updates, so it is evaluated once for all of them.
        log_pi = torch.cat([self.log_pi(data, rows) for data, rows in samples], dim=1)
        for pair, log_probs in zip(updates(samples), log_pi, strict=True):
            loss, metrics = self.classify(
                pair, self._f(self.model.values(*pair), *pair) - log_probs
            )
            if self.ranking:
                ranked, more = self.ranking.loss(
                    self.model.head, self.expert, self.recent, self.rng
                )
                loss, metrics = self.config.adversarial_weight * loss + ranked, metrics | more
            yield loss, metrics

    def relabel(self, batch: Transitions, raw: Array | None) -> Transitions:
        if self.config.agent_reward == "g":
            return super().relabel(batch, raw)
        batch, rows = self.model.encoded(batch), np.arange(len(batch))
        g = to_tensor(self.model.raw_steps(batch) if raw is None else raw, self.shaping.device)
        with torch.no_grad():
            chunks = (rows[i : i + CHUNK] for i in rows[::CHUNK])
            f = torch.cat([self._f(g[chunk], (batch, chunk)) for chunk in chunks])
        logits = f - self.log_pi(batch, rows)
        return self.model.with_rewards(batch, logits.numpy(force=True))

    def _f(self, g: Tensor, *parts: Chosen) -> Tensor:
        """f from g, for the chosen rows of each part, end to end."""
        now = np.concatenate([inputs(data)[data.index[rows]] for data, rows in parts])
        after = np.concatenate([inputs(data)[data.next_index[rows]] for data, rows in parts])
        return shaped_reward(g, self.shaping(now), self.shaping(after), self.model.gamma)
