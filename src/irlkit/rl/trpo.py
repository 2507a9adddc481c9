"""Trust region policy optimisation (Schulman et al. 2015)."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from irlkit.core.config import check, fill
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Metrics
from irlkit.functional.losses import standardised
from irlkit.functional.natural_gradient import conjugate_gradient, fisher_product, flat_gradient
from irlkit.functional.returns import decay
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.rl.on_policy import OnPolicy, OnPolicyConfig, Rollout, on_policy_defaults

#: The line search shortens the step by this factor, up to this many times.
SHRINK, TRIES = 0.8, 10


@dataclass(frozen=True)
class TRPOConfig(OnPolicyConfig):
    """Settings of :class:`TRPO`. Fields left at None are chosen from the spaces."""

    gae_lambda: float = 0.95
    #: δ, the bound on the mean KL between the policies before and after an update.
    max_kl: float = 0.01
    #: Steps of conjugate gradient, and what is added to the Fisher matrix's diagonal.
    cg_steps: int = 10
    damping: float = 0.1
    #: The Fisher matrix is estimated on at most this many of the rollout's steps.
    fisher_steps: int = 512
    #: The critic's passes over each rollout, and its steps in an update.
    value_epochs: int = 5
    minibatch_size: int = 256

    def __post_init__(self) -> None:
        super().__post_init__()
        positive = "max_kl cg_steps damping fisher_steps value_epochs minibatch_size"
        check(self, positive, fractions="gae_lambda")


class TRPO(OnPolicy):
    """Maximises E[A π(a|s) / π_old(a|s)] subject to E[KL(π_old ‖ π)] ≤ δ.

    The step is √(2δ / gᵀF⁻¹g) F⁻¹g, for the gradient g and the Fisher matrix F. It is shortened
    until the objective rises and the bound holds, and dropped if they never do.
    """

    def __init__(self, env: AnyEnv | Task, config: TRPOConfig | None = None, seed: int = 0) -> None:
        task = Task.of(env)
        c = fill(config, TRPOConfig, on_policy_defaults(task, horizon=128, learning_rate=2e-3))
        super().__init__(task, c, seed)
        self.optimizer = Optimizer(self.net.critic.parameters(), c.learning_rate)

    def improve(self, rollout: Rollout) -> Metrics:
        c, net, (batch, x, actions) = self.config, self.net, rollout
        distribution, parameters = net.distribution, net.policy_parameters()
        # In float32 throughout: bfloat16's rounding would drown the line search's differences.
        features = net.torso.forward(x, exact=True)
        outputs, features = net.head(features), features.detach()
        with torch.no_grad():
            values = net.critic.forward(features).squeeze(1)
            estimates = self.advantages(batch, values.numpy(force=True), c.gae_lambda)
            advantages = to_tensor(estimates, net.device)
            weights = standardised(advantages) / len(batch)
            old, old_log_probs = distribution.statistics(outputs), distribution(outputs, actions)[0]

        def objective(outputs: Tensor) -> tuple[Tensor, Tensor]:
            log_probs, entropy = distribution.forward(outputs, actions)
            return (log_probs - old_log_probs).exp().dot(weights) + c.entropy * entropy, entropy

        before, entropy = objective(outputs)
        step = self._natural_step(flat_gradient(before, parameters), x, len(batch))
        with torch.no_grad():
            start = torch.cat([p.reshape(-1) for p in parameters])
            for tries in range(TRIES):
                self._move_to(start.add(step, alpha=SHRINK**tries))
                outputs = net.head(net.torso.forward(x, exact=True))
                kl = float(distribution.kl(old, distribution.statistics(outputs)))
                if kl <= c.max_kl and objective(outputs)[0] > before:
                    break
            else:
                self._move_to(start)
                kl = 0.0
        lr_decay = decay(c.lr_schedule, self.remaining)
        value_loss = self.fit_critic(features, values + advantages, self.optimizer, lr_decay)
        return {"kl": kl, "entropy": entropy.item(), "value_loss": value_loss}

    def _natural_step(self, gradient: Tensor, x: Any, count: int) -> Tensor:
        """The step along F⁻¹g at which the KL, to second order, is δ."""
        c, net = self.config, self.net
        if count > c.fisher_steps:
            rows = self.rng.choice(count, c.fisher_steps, replace=False)
            x = x.index_select(0, to_tensor(rows, net.device))
        outputs = net.actor.layer_by_layer(net.torso.forward(x, exact=True))
        statistics = net.distribution.statistics(outputs)
        metric = net.distribution.metric(statistics.detach())
        fisher = fisher_product(statistics, net.policy_parameters(), metric)
        direction, curvature = conjugate_gradient(
            lambda v: fisher(v).add_(v, alpha=c.damping), gradient, c.cg_steps
        )
        return direction * (math.sqrt(2 * c.max_kl / curvature) if curvature > 0 else 0.0)

    def _move_to(self, flat: Tensor) -> None:
        parameters = self.net.policy_parameters()
        for p, part in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
            p.copy_(part.view(p.shape))
