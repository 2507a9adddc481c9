"""GAN-GCL: guided cost learning as a GAN over whole episodes (Finn et al. 2016)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from irlkit.core.config import check, fill
from irlkit.core.protocols import Agent, Encoder
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Metrics
from irlkit.data.demos import Demos
from irlkit.functional.losses import logistic_loss
from irlkit.irl.adversarial import Adversarial, AdversarialConfig, Samples, adversarial_defaults
from irlkit.irl.trajectories import Held, Unfinished, join


@dataclass(frozen=True)
class GANGCLConfig(AdversarialConfig):
    """Settings of :class:`GANGCL`. Fields left at None are chosen from the spaces."""

    #: Each side draws about this many steps for an update, in at least two whole episodes.
    batch_size: int = 512
    #: Divide an episode's logit by its length. The paper's plain sum saturates D on long ones.
    per_step: bool = True
    #: The weight of the penalty on g².
    l2: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self)


class GANGCL(Adversarial):
    """Tells whole episodes apart with D(τ) = p(τ) / (p(τ) + q(τ)).

    Here p(τ) = exp R(τ) / Z with R = Σ g, and q(τ) = Π π(a|s). Z takes the value that is best for
    each batch, which is GCL's estimate from samples of ½ (p + q). The agent maximises g.

    It takes the arguments of :class:`AIRL`. The reward first learns once an episode has ended.
    """

    state = (*Adversarial.state, "unfinished", "episodes")

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos,
        config: GANGCLConfig | None = None,
        encoder: Encoder | None = None,
        learner: Agent | None = None,
        seed: int = 0,
    ) -> None:
        filled = fill(config, GANGCLConfig, adversarial_defaults(Task.of(env), learner))
        super().__init__(env, demos, filled, encoder, learner, seed)
        self.unfinished, self.episodes = Unfinished(), Held()

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        actions, extras = super().act(obs)
        return actions, {**extras, "env": np.arange(len(obs))}

    def remember(self, batch: Transitions) -> None:
        super().remember(batch)
        if len(whole := self.unfinished.complete(batch)):
            held = join([self.episodes.data, whole])
            starts, _ = held.bounds()
            first = starts[
                max(0, np.searchsorted(starts, len(held) - self.config.replay_steps) - 1)
            ]
            self.episodes.data = held.take(np.arange(first, len(held))).compact()

    def losses(self, samples: Samples) -> Iterator[tuple[Tensor, Metrics]]:
        for _ in range(self.config.updates if len(self.episodes.data) else 0):
            expert, expert_squares = self._logits(self.expert)
            agent, agent_squares = self._logits(self.episodes.data)
            offset = log_partition(expert.detach(), agent.detach())
            loss = logistic_loss(expert - offset, agent - offset)
            penalty = self.config.l2 * (expert_squares + agent_squares) / 2
            yield loss + penalty, {"discriminator_loss": loss.item()}

    def _logits(self, data: Transitions) -> tuple[Tensor, Tensor]:
        """R(τ) − log q(τ) of some episodes of ``data``, and the mean of g² over their steps."""
        starts, lengths = data.bounds()
        count = max(2, math.ceil(self.config.batch_size / lengths.mean()))
        chosen = self.rng.integers(len(starts), size=count)
        rows = np.concatenate([starts[i] + np.arange(lengths[i]) for i in chosen])
        g = self.model.values((data, rows))
        episodes = (g - self.log_pi(data, rows)).split(lengths[chosen].tolist())
        total = torch.mean if self.config.per_step else torch.sum
        return torch.stack([total(episode) for episode in episodes]), g.square().mean()


def log_partition(expert: Tensor, agent: Tensor) -> float:
    """The b that minimises the logistic loss of both sets of logits less b, by bisection."""
    shown, played = (x.numpy(force=True).astype(np.float64) for x in (expert, agent))
    low, high = min(shown.min(), played.min()), max(shown.max(), played.max())
    for _ in range(30):
        b = (low + high) / 2
        # At the minimum the two kinds of error are equally likely. Logs keep tiny ones apart.
        missed, accepted = (
            np.logaddexp.reduce(-np.logaddexp(0, x)) - math.log(len(x))
            for x in (shown - b, b - played)
        )
        low, high = (low, b) if missed > accepted else (b, high)
    return float(b)
