"""Generative adversarial imitation learning (Ho and Ermon 2016), from states alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from irlkit.core.config import fill
from irlkit.core.protocols import Agent, Encoder
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Metrics
from irlkit.data.demos import Demos
from irlkit.irl.adversarial import (
    Adversarial,
    AdversarialConfig,
    Samples,
    adversarial_defaults,
    updates,
)
from irlkit.rewards.model import inputs


@dataclass(frozen=True)
class GAILConfig(AdversarialConfig):
    """Settings of :class:`GAIL`. Fields left at None are chosen from the spaces."""


class GAIL(Adversarial):
    """Matches the expert's distribution of states, with D(s) = sigmoid(g(s)).

    The agent maximises the standardised logit g. It takes the arguments of :class:`AIRL`. At the
    optimum g is constant, so ``reward`` is a control and not something to reuse.
    """

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos,
        config: GAILConfig | None = None,
        encoder: Encoder | None = None,
        learner: Agent | None = None,
        seed: int = 0,
    ) -> None:
        filled = fill(config, GAILConfig, adversarial_defaults(Task.of(env)))
        super().__init__(env, demos, filled, encoder, learner, seed)

    def losses(self, samples: Samples) -> Iterator[tuple[Tensor, Metrics]]:
        head = self.model.head
        for pair in updates(samples):
            stacks = np.concatenate([inputs(data)[data.index[rows]] for data, rows in pair])
            yield self.classify(pair, head(stacks))
