"""Single-life RL (Chen et al. 2022): finish a task once, after a shift, from prior experience."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np
import torch

from irlkit.autonomous.base import Autonomous, AutonomousConfig, has_rewards, q_values
from irlkit.autonomous.bonuses import BonusConfig, Classifier, Novelty
from irlkit.core.config import check
from irlkit.core.hardware import seeded
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Metrics
from irlkit.data.replay import Replay
from irlkit.functional.returns import discounted_sums, require_discounting
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.rewards.heads import Head, HeadShape
from irlkit.rl.sac import SAC

#: Updates that fit V(s) to the demonstrations' returns, where there is no trained critic.
VALUE_UPDATES = 300


@dataclass(frozen=True)
class LifeConfig(AutonomousConfig):
    """Settings of the single-life methods."""

    updates_per_step: float | None = 0.25
    prior_share: float = 0.0
    single_life: bool = True
    #: Bootstrapping stops at each multiple of this many steps, so that values stay bounded in a
    #: life that never ends. None turns that off.
    cut_every: int | None = 100
    #: Keep the task's reward beside the bonus.
    task_reward: bool = True
    #: A bonus of 1 at every step is worth this many times the range of Q over the prior data.
    bonus_weight: float = 0.1
    bonus: BonusConfig = field(default_factory=lambda: BonusConfig(every=4))
    #: The bonus is fitted to this many of the life's latest steps.
    memory: int = 200_000

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "cut_every memory")


class Life(Autonomous):
    """SAC goes on learning from the prior data and the life, on r + w · ``bonus``.

    ``finished`` turns true when the episode ends. ``steps`` is then the length of the life, and
    ``succeeded`` says that it terminated. A method defines ``make_bonus`` and ``fit_bonus``.
    """

    state: ClassVar[tuple[str, ...]] = (*Autonomous.state, "bonus", "lived")
    settings: ClassVar[type[AutonomousConfig]] = LifeConfig
    needs_prior: ClassVar[bool] = True

    def prepare(self, trained: bool) -> None:
        self.bonus, self.lived = self.make_bonus(), Replay(self.config.memory)
        if self.bonus is None:
            return
        require_discounting(self.agent.gamma)
        #: The critic as it was before the life, and its values of the prior data.
        self.critic = self._frozen_critic() if trained else self._fitted_returns()
        self.prior_values = self.critic(self.prior)
        self.spread = float(np.ptp(self.prior_values)) or 1.0
        per_step = (1 - self.agent.gamma) * self.spread / self.agent.config.reward_scale
        self.weight = self.config.bonus_weight * per_step

    def make_bonus(self) -> Classifier | Novelty | None:
        """The reward that is added to the task's."""
        raise NotImplementedError

    def fit_bonus(self, batch: Transitions, rows: Array) -> Metrics:
        """Update ``bonus`` once on these rows of ``lived``, of which ``batch`` is the latest."""
        raise NotImplementedError

    def practise(self, batch: Transitions) -> Metrics:
        c, metrics = self.config, {}
        if self.bonus:
            self.lived.add(batch)
            for _ in range(self.bonus_updates(batch)):
                metrics = self.fit_bonus(batch, self.lived.rows(c.bonus.batch_size, self.rng))
        if c.cut_every:
            # Stored as both terminated and truncated, which no real step is.
            cut = (self.steps - np.arange(len(batch))[::-1]) % c.cut_every == 0
            cut &= ~batch.terminated
            flags = {name: getattr(batch, name) | cut for name in ("terminated", "truncated")}
            batch = replace(batch, **flags)
        return metrics | self.agent.learn(batch, self.view if self.bonus else None)

    def view(self, steps: Transitions) -> Transitions:
        """r + w · bonus. A real last state absorbs, or finishing would forfeit the bonus."""
        assert self.bonus and steps.rewards is not None
        repeats = np.where(steps.terminated & ~steps.truncated, 1 / (1 - self.agent.gamma), 1)
        bonus = self.weight * repeats * self.bonus(steps)
        return replace(steps, rewards=bonus + self.config.task_reward * steps.rewards)

    def _frozen_critic(self) -> Callable[[Transitions], Array]:
        frozen = SAC(self.task, self.agent.config)
        frozen.start_from(self.agent)
        return partial(q_values, frozen)

    def _fitted_returns(self) -> Callable[[Transitions], Array]:
        """A Monte Carlo V(s). Demonstrations without rewards are taken to earn 1 at their end."""
        prior, c = self.prior, self.agent.config
        rewards = prior.rewards if has_rewards(prior) else None
        rewards = prior.last if rewards is None else rewards
        returns = c.reward_scale * discounted_sums(rewards, c.gamma, prior.last)
        mean, scale = returns.mean(), returns.std() + 1e-6
        with seeded(self.seed):
            head = Head(self.task, None, HeadShape())
        head.observe(prior.frames, None)
        optimizer = Optimizer(head.parameters(), 3e-3)
        for rows in self.rng.integers(len(prior), size=(VALUE_UPDATES, 128)):
            wanted = to_tensor((returns[rows] - mean) / scale, head.device)
            optimizer.minimise((head(prior.frames[prior.index[rows]]) - wanted).square().mean())

        @torch.no_grad()
        def values(steps: Transitions) -> Array:
            parts = np.array_split(steps.index, -(-len(steps) // 1024))
            found: Array = torch.cat([head(steps.frames[i]) for i in parts]).numpy(force=True)
            return mean + scale * found  # type: ignore[no-any-return]

        return values
