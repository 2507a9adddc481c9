"""REINFORCE (Williams 1992), with or without a learned baseline."""

from dataclasses import dataclass

from irlkit.core.config import check, fill
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Metrics
from irlkit.functional.losses import standardised
from irlkit.functional.returns import decay, discounted_sums
from irlkit.nets.inputs import to_tensor
from irlkit.nets.optimizer import Optimizer
from irlkit.rl.on_policy import OnPolicy, OnPolicyConfig, Rollout, on_policy_defaults


@dataclass(frozen=True)
class REINFORCEConfig(OnPolicyConfig):
    """Settings of :class:`REINFORCE`. Fields left at None are chosen from the spaces."""

    #: Learn b(s) = V(s). Without it, b is the mean of the rollout's returns.
    baseline: bool = True
    #: The baseline's passes over each rollout, and its steps in an update.
    value_epochs: int = 2
    minibatch_size: int = 256

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "value_epochs minibatch_size")


class REINFORCE(OnPolicy):
    """Ascends E[(G − b(s)) ∇ log π(a|s)] once for each long rollout, with G = Σ_k γ^k r[t+k].

    G is the sampled return. Only where a time limit or the rollout's end cuts an episode does the
    baseline stand in for the rest of it; without a baseline, the sum stops there.
    """

    state = (*OnPolicy.state, "critic_optimizer")

    def __init__(
        self, env: AnyEnv | Task, config: REINFORCEConfig | None = None, seed: int = 0
    ) -> None:
        task = Task.of(env)
        c = fill(config, REINFORCEConfig, on_policy_defaults(task, horizon=256, learning_rate=5e-3))
        super().__init__(task, c, seed)
        self.optimizer = Optimizer(self.net.policy_parameters(), c.learning_rate)
        self.critic_optimizer = Optimizer(self.net.critic.parameters(), c.learning_rate)

    def improve(self, rollout: Rollout) -> Metrics:
        c, net, (batch, x, actions) = self.config, self.net, rollout
        lr_decay, logs = decay(c.lr_schedule, self.remaining), {}
        features = net.torso.forward(x)
        if c.baseline:
            values = net.critic.forward(features.detach()).squeeze(1).numpy(force=True)
            advantages = self.advantages(batch, values, lam=1.0)
            returns = to_tensor(values + advantages, net.device)
            logs["value_loss"] = self.fit_critic(
                features.detach(), returns, self.critic_optimizer, lr_decay
            )
        else:
            advantages = discounted_sums(self.scaled_rewards(batch), c.gamma, batch.last)
        log_probs, entropy = net.distribution.forward(net.head(features), actions)
        gain = (log_probs * standardised(to_tensor(advantages, net.device))).mean()
        self.optimizer.minimise(-gain - c.entropy * entropy, lr_decay)
        return logs | {"entropy": entropy.item()}
