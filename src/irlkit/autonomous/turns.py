"""A forward and a backward policy that take turns, so that each sets the other's starts."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from irlkit.autonomous.base import Autonomous, AutonomousConfig
from irlkit.autonomous.bonuses import BonusConfig, Classifier, Novelty
from irlkit.core.config import check
from irlkit.core.transitions import Chosen, Transitions
from irlkit.core.types import Array, Metrics
from irlkit.data.replay import Replay
from irlkit.rl.sac import SAC, SACConfig

#: Consecutive prior steps that are given the backward reward for each round of updates.
PRIOR_WINDOW = 1024


@dataclass(frozen=True)
class TurnsConfig(AutonomousConfig):
    """Settings of the methods that have a backward policy."""

    #: The most steps in a turn. The forward policy's also stops when an episode does.
    turn: int = 300
    #: The backward SAC. None gives a smaller version of the forward one, updated half as often.
    backward: SACConfig | None = None
    bonus: BonusConfig = field(default_factory=BonusConfig)
    #: The backward reward is fitted to this many of the latest steps.
    memory: int = 50_000

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "turn memory")


class Turns(Autonomous):
    """``agent`` does the task, and ``backward`` maximises ``bonus``. Both learn from all steps.

    Each environment has its own turns, which change between rollouts. By default ``bonus`` is a
    classifier of the prior states that ``targets`` picks against the backward policy's states.
    """

    state: ClassVar[tuple[str, ...]] = (
        *Autonomous.state, "backward", "bonus", "visited", "returning", "clocks",
    )  # fmt: skip
    settings: ClassVar[type[AutonomousConfig]] = TurnsConfig
    needs_prior: ClassVar[bool] = True
    bonus: Classifier | Novelty

    def prepare(self, trained: bool) -> None:
        c, forward = self.config, self.agent.config
        lighter = replace(
            forward, updates_per_step=forward.updates_per_step / 2, gamma=0.95, reward_scale=1.0,
            entropy_deficit=0.0, temperature=max(forward.temperature, 0.1),
            hidden=tuple(min(width, 64) for width in forward.hidden),
        )  # fmt: skip
        self.backward = SAC(self.task, c.backward or lighter, int(self.rng.integers(2**31)))
        self.bonus = self.make_bonus()
        self.visited = Replay(c.memory)
        #: For each environment: whether it is the backward policy's turn, and the turn's steps.
        self.returning, self.clocks = np.zeros(0, bool), np.zeros(0, np.int64)

    def make_bonus(self) -> Classifier | Novelty:
        """The backward policy's reward."""
        return Classifier(self.task, self.config.bonus, self.seed)

    def targets(self, count: int) -> Chosen:
        """Steps that reach the states to which the backward policy should lead."""
        raise NotImplementedError

    def fit_bonus(self, batch: Transitions) -> Metrics:
        """Bring ``bonus`` up to date."""
        assert isinstance(self.bonus, Classifier)
        c, metrics = self.config.bonus, {}
        if len(own := np.flatnonzero(batch.extras["backward"])):
            self.visited.add(batch.take(own).compact())
        for _ in range(self.bonus_updates(batch) if self.visited else 0):
            negatives = self.visited.data, self.visited.rows(c.batch_size, self.rng)
            metrics = self.bonus.update(self.targets(c.batch_size), negatives)
        return metrics

    def plan(self, budget: int) -> None:
        super().plan(budget)
        self.backward.plan(budget)

    def choose(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        if len(self.returning) != len(obs):
            self.returning, self.clocks = np.zeros(len(obs), bool), np.zeros(len(obs), np.int64)
        back = self.returning
        if not (count := np.count_nonzero(back)) or count == len(obs):
            actions = (self.backward if count else self.agent).act(obs)[0]
        else:
            actions = self.agent.act(obs)[0]
            actions[back] = self.backward.act(obs[back])[0]
        return actions, {"backward": back, "env": np.arange(len(obs))}

    def practise(self, batch: Transitions) -> Metrics:
        envs, size = batch.extras["env"], len(self.clocks)
        ended = np.bincount(envs[batch.terminated | batch.truncated], minlength=size) > 0
        clocks = self.clocks + np.bincount(envs, minlength=size)
        swap = (clocks >= self.config.turn) | (ended & ~self.returning)
        self.returning, self.clocks = self.returning ^ swap, np.where(swap, 0, clocks)
        metrics = self.fit_bonus(batch)
        if (prior := self.prior).actions is not None and self.config.prior_share:
            start = int(self.rng.integers(max(len(prior) - PRIOR_WINDOW, 0) + 1))
            window = prior.take(np.arange(start, min(start + PRIOR_WINDOW, len(prior))))
            self.backward.mix(self.backward_view(window), self.config.prior_share)
        backward = self.backward.learn(batch, self.backward_view)
        metrics |= {f"backward_{name}": value for name, value in backward.items()}
        return metrics | self.agent.learn(batch)

    def backward_view(self, steps: Transitions) -> Transitions:
        """The backward policy's reward. The task's end is no end to it."""
        return replace(steps, rewards=self.bonus(steps), terminated=np.zeros(len(steps), bool))


def arrivals(steps: Transitions, rows: Array) -> Chosen:
    """Steps that reach the states from which these rows start."""
    return replace(steps, next_index=steps.index), rows
