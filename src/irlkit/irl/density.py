"""A baseline: the demonstrations' density as the reward."""

from dataclasses import dataclass

import numpy as np

from irlkit.core.config import check, fill
from irlkit.core.hardware import seeded
from irlkit.core.protocols import Agent, Encoder
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.irl.reward_learner import RewardConfig, RewardLearner, reward_defaults
from irlkit.rewards.kernel import KernelHead
from irlkit.rewards.model import inputs


@dataclass(frozen=True)
class DensityConfig(RewardConfig):
    """Settings of :class:`Density`. Fields left at None are chosen from the spaces."""

    #: The width of a kernel, in deviations of the demonstrations.
    bandwidth: float = 0.5
    #: At most this many demonstrated steps, drawn at random, carry a kernel.
    points: int = 2048

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "bandwidth points")


class Density(RewardLearner):
    """Trains an agent on g(s) = log (1/n) Σ_i exp(−‖s − s_i‖² / 2b²), over demonstrated s_i.

    This Gaussian kernel density estimate is fitted once, and never meets the agent. Images and
    maps of codes first pass through a convolutional network with random weights. It takes the
    arguments of :class:`AIRL`.
    """

    state = ("model", "agent", "steps")
    demos: Demos

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos,
        config: DensityConfig | None = None,
        encoder: Encoder | None = None,
        learner: Agent | None = None,
        seed: int = 0,
    ) -> None:
        c = fill(config, DensityConfig, reward_defaults(Task.of(env)))
        super().__init__(env, require_demos(demos, env), c, learner, seed)
        expert, encoder = self.demos.transitions(), self.fitted(encoder)
        rows = np.sort(self.rng.permutation(len(expert))[: c.points])
        with seeded(int(self.rng.integers(2**31))):
            self.model = self.new_model(encoder, points=len(rows))
        self.count_expert_endings(expert)
        chosen, head = self.model.encoded(expert.take(rows).compact()), self.model.head
        assert isinstance(head, KernelHead)
        head.observe(inputs(chosen), chosen.actions)
        head.fit(inputs(chosen)[chosen.index], chosen.actions, c.bandwidth)

    def learn(self, batch: Transitions) -> Metrics:
        self.model.count_endings(batch, expert=False)
        return self.teach(self.model.encoded(batch))
