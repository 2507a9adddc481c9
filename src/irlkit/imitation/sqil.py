"""Soft Q imitation learning (Reddy, Dragan and Levine 2020)."""

from dataclasses import dataclass, replace

import numpy as np

from irlkit.core.config import check, fill
from irlkit.core.spaces import is_discrete
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Json, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.functional.returns import require_discounting
from irlkit.imitation.holder import AgentHolder
from irlkit.rl.dqn import DQN
from irlkit.rl.off_policy import OffPolicy
from irlkit.rl.sac import SAC


@dataclass(frozen=True)
class SQILConfig:
    """Settings of :class:`SQIL`. Fields left at None are chosen from the spaces."""

    #: The demonstrations' share of each minibatch.
    share: float = 0.5
    #: A demonstration that terminates goes on earning 1 for ever, so that finishing is not a
    #: loss. Off by default for the arcade games.
    absorbing: bool | None = None

    def __post_init__(self) -> None:
        check(self, "share", fractions="share")


class SQIL(AgentHolder):
    """Q-learning on minibatches in which demonstrated steps pay 1, and the agent's own pay 0.

    The agent so learns to act as the expert does, and to return to the states that it showed.

    Args:
        env: Read for its spaces.
        demos: They need actions. Their rewards are never read.
        config: The settings.
        learner: A ``DQN`` or a ``SAC``; by default the first for discrete actions.
        seed: Seeds the default learner and the environment's resets.
    """

    state = ("agent", "steps")

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos,
        config: SQILConfig | None = None,
        *,
        learner: OffPolicy | None = None,
        seed: int = 0,
    ) -> None:
        task = Task.of(env)
        self.config = c = fill(config, SQILConfig, {"absorbing": not task.arcade})
        self.demos = require_demos(demos, task)
        if not self.demos.has_actions:
            raise ValueError("SQIL needs actions, and these demonstrations have none.")
        if learner is None:
            learner = (DQN if is_discrete(task.action_space) else SAC)(task, seed=seed)
        if not isinstance(learner, OffPolicy):
            raise TypeError(
                "SQIL's learner must replay experience, as irlkit.DQN and irlkit.SAC do; got a "
                f"{type(learner).__name__}."
            )
        super().__init__(task, learner, seed)
        expert = self.demos.transitions()
        rewards = np.ones(len(expert), np.float32)
        if c.absorbing:
            require_discounting(learner.gamma)
            rewards[expert.terminated] /= 1 - learner.gamma
        learner.net.torso.observe(expert.frames)
        learner.mix(replace(expert, rewards=rewards), c.share)

    def learn(self, batch: Transitions) -> Metrics:
        metrics = self.agent.learn(replace(batch, rewards=np.zeros(len(batch), np.float32)))
        self.steps += len(batch)
        return metrics

    def describe(self) -> Json:
        return {**super().describe(), "demos": self.demos.fingerprint()}
