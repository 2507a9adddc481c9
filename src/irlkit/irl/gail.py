"""Generative adversarial imitation learning (Ho and Ermon 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from irlkit.core.config import check, fill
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


@dataclass(frozen=True)
class GAILConfig(AdversarialConfig):
    """Settings of :class:`GAIL`. Fields left at None are chosen from the spaces."""

    #: A classifier, or the critic of a Wasserstein GAN.
    critic: Literal["logistic", "wasserstein"] = "logistic"
    #: Bounds each weight of a Wasserstein critic, and so its Lipschitz constant.
    weight_clip: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "weight_clip")


class GAIL(Adversarial):
    """Matches the expert's distribution of states or, with ``state_only=False``, of steps.

    The discriminator D = sigmoid(g) minimises −E_expert[log D] − E_agent[log(1 − D)]. A Wasserstein
    critic minimises E_agent[g] − E_expert[g] with its weights clipped (Arjovsky et al. 2017). The
    agent maximises g, standardised; the paper's own is ``learner=TRPO(env)``.

    It takes the arguments of :class:`AIRL`. At the optimum g is constant, so ``reward`` is a
    control and not something to reuse.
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
        filled = fill(config, GAILConfig, adversarial_defaults(Task.of(env), learner))
        super().__init__(env, demos, filled, encoder, learner, seed)

    def losses(self, samples: Samples) -> Iterator[tuple[Tensor, Metrics]]:
        for pair in updates(samples):
            g = self.model.values(*pair)
            if self.config.critic == "logistic":
                yield self.classify(pair, g)
                continue
            expert, agent = g.chunk(2)
            gap = expert.mean() - agent.mean()
            yield -gap, {"critic_gap": gap.item()}
            self.optimizer.flat.clamp_(-self.config.weight_clip, self.config.weight_clip)
