"""Advantage actor-critic (Mnih et al. 2016), with V-trace's weights (Espeholt et al. 2018)."""

from dataclasses import dataclass

import numpy as np
import torch

from irlkit.core.config import check, fill
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Metrics
from irlkit.functional.returns import decay, vtrace
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.rl.on_policy import OnPolicy, OnPolicyConfig, Rollout, on_policy_defaults

#: After this many steps, the statistics take one batch for each ``OBSERVE_EVERY`` steps.
SETTLED, OBSERVE_EVERY = 1024, 32


@dataclass(frozen=True)
class A2CConfig(OnPolicyConfig):
    """Settings of :class:`A2C`. Fields left at None are chosen from the spaces."""

    gae_lambda: float = 0.95
    #: Gradient steps on each rollout. After the first it is off-policy, and is weighted.
    epochs: int = 1
    #: The cap on the importance weights π(a|s) / β(a|s).
    max_weight: float = 1.0
    value_weight: float = 0.5
    max_grad_norm: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "epochs max_weight max_grad_norm", fractions="gae_lambda")


class A2C(OnPolicy):
    """Ascends E[ρ A ∇ log π(a|s)] once for each short rollout, with A from a critic.

    ρ = min(π(a|s) / β(a|s), ``max_weight``) is 1 for the learner's own fresh steps. For those of
    another policy β, give ``learn`` a batch with log β(a|s) in ``extras["log_probs"]``.
    """

    def __init__(self, env: AnyEnv | Task, config: A2CConfig | None = None, seed: int = 0) -> None:
        task = Task.of(env)
        c = fill(config, A2CConfig, on_policy_defaults(task, horizon=16, learning_rate=2e-3))
        super().__init__(task, c, seed)
        self.optimizer = Optimizer(
            self.net.parameters(), c.learning_rate, max_norm=c.max_grad_norm, eps=1e-5
        )

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        # The update evaluates the rollout anyway, so acting needs no values.
        return self.net.distribution.choose(self.acting.outputs(obs), self.rng), {}

    def observes(self, batch: Transitions) -> bool:
        # On a rollout of a few steps, the statistics would cost a quarter of the update.
        return self.steps < SETTLED or self.steps % OBSERVE_EVERY < len(batch)

    def improve(self, rollout: Rollout) -> Metrics:
        c, net, (batch, x, actions) = self.config, self.net, rollout
        rewards, behaviour = self.scaled_rewards(batch), batch.extras.get("log_probs")
        for _ in range(c.epochs):
            outputs, values = net.forward(x)
            log_probs, entropy = net.distribution.forward(outputs, actions)
            own, v = log_probs.numpy(force=True), values.numpy(force=True)
            behaviour = own if behaviour is None else behaviour
            weights = np.exp(np.minimum(own - behaviour, np.log(c.max_weight)))
            advantages = vtrace(
                rewards, v, self.next_values(batch, v), batch.terminated, batch.last, c.gamma,
                c.gae_lambda, weights,
            )  # fmt: skip
            value_loss = torch.nn.functional.mse_loss(values, to_tensor(v + advantages, net.device))
            loss = log_probs.dot(to_tensor(advantages / -len(batch), net.device))
            loss = loss.add(value_loss, alpha=c.value_weight).sub(entropy, alpha=c.entropy)
            self.optimizer.minimise(loss, decay(c.lr_schedule, self.remaining))
        logs = {"entropy": entropy.item(), "value_loss": value_loss.item()}
        return logs | {"weight": float(weights.mean())}
