"""Guided cost learning (Finn, Levine and Abbeel 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from irlkit.core.config import check, fill
from irlkit.core.protocols import Agent, Encoder
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Metrics
from irlkit.data.demos import Demos
from irlkit.data.replay import segments
from irlkit.irl.adversarial import (
    Adversarial,
    AdversarialConfig,
    Samples,
    adversarial_defaults,
    updates,
)
from irlkit.irl.trajectories import segment_values
from irlkit.nets.inputs import to_tensor


@dataclass(frozen=True)
class GCLConfig(AdversarialConfig):
    """Settings of :class:`GCL`. Fields left at None are chosen from the spaces."""

    batch_size: int = 512
    #: Steps in a trajectory. The longer it is, the fewer samples carry all the importance weight.
    length: int = 8
    #: The weight of the penalty on g². A weak one lets the agent's best few trajectories take all
    #: the weight, which leaves a trough in g between the rest and the expert's.
    l2: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "length")
        if self.batch_size < 2 * self.length:
            raise ValueError("GCLConfig.batch_size must hold two trajectories of `length` steps.")


class GCL(Adversarial):
    """Maximum-entropy IRL, p(τ) = exp R(τ) / Z with R = Σ g, where Z is estimated by sampling.

    It minimises −E_expert[R(τ)] + log (1/M) Σ_j exp R(τ_j) / q(τ_j). The τ_j are the agent's, and
    q(τ) = Π π(a|s) is the chance of τ under the policy that played it. The agent takes one step
    on g after each change of it, which brings q nearer to p.

    The paper bounds the loss by adding the demonstrations to the samples, which needs their
    density. A penalty on g² does that here. It takes the arguments of :class:`AIRL`.
    """

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos,
        config: GCLConfig | None = None,
        encoder: Encoder | None = None,
        learner: Agent | None = None,
        seed: int = 0,
    ) -> None:
        filled = fill(config, GCLConfig, adversarial_defaults(Task.of(env), learner))
        super().__init__(env, demos, filled, encoder, learner, seed)

    def remember(self, batch: Transitions) -> None:
        # The policy moves on, so log π is kept now, in the column that is free.
        log_pi = self.log_probs(batch, np.arange(len(batch)))
        super().remember(replace(batch, rewards=log_pi.numpy(force=True)))

    def losses(self, samples: Samples) -> Iterator[tuple[Tensor, Metrics]]:
        c = self.config
        for (expert, expert_rows), (agent, agent_rows) in updates(samples):
            shown = segments(expert, expert_rows, c.length, c.batch_size // c.length)
            played = segments(agent, agent_rows, c.length, c.batch_size // c.length)
            demonstrated, expert_squares = segment_values(self.model, expert, shown)
            sampled, agent_squares = segment_values(self.model, agent, played)
            assert agent.rewards is not None
            log_pi = agent.rewards[played.rows]
            # A step after the end counts as one of average chance, which favours no length.
            log_q = np.where(played.real, log_pi, log_pi[played.real].mean()).sum(axis=1)
            loss, weights = sampled_likelihood(
                demonstrated, sampled, to_tensor(log_q, sampled.device)
            )
            metrics = {
                "likelihood_loss": loss.item(),
                "effective_samples": 1 / weights.dot(weights),
            }
            penalty = c.l2 * (expert_squares + agent_squares) / 2
            yield loss / c.length + penalty, {name: float(x) for name, x in metrics.items()}


def sampled_likelihood(shown: Tensor, sampled: Tensor, log_q: Tensor) -> tuple[Tensor, Tensor]:
    """−mean R(τ) + log Z from the returns of both sets, and the samples' normalised weights."""
    log_weights = sampled - log_q
    log_z = log_weights.logsumexp(0) - np.log(len(sampled))
    return log_z - shown.mean(), log_weights.detach().softmax(0)
