"""Objectives of the policy and of the reward. Each returns a scalar to minimise."""

from torch import Tensor
from torch.nn.functional import softplus


def standardised(advantages: Tensor) -> Tensor:
    """With mean 0 and deviation 1, as the surrogates take them."""
    return (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)


def clipped_surrogate(log_ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """−E[min(ρA, clip(ρ, 1 − ε, 1 + ε) A)], with ρ = π/π_old (Schulman et al. 2017, eq. 7)."""
    # The minimum is ρA capped at A + ε|A|, which takes half the operations to differentiate.
    cap = advantages.add(advantages.abs(), alpha=clip)
    return (log_ratio.exp() * advantages).clamp(max=cap).sum() / -len(advantages)


def kl_surrogate(log_ratio: Tensor, advantages: Tensor, beta: float) -> Tensor:
    """−E[ρA] + β KL(π_old ‖ π) (Schulman et al. 2017, eq. 8)."""
    return beta * sampled_kl(log_ratio) - (log_ratio.exp() * advantages).mean()


def sampled_kl(log_ratio: Tensor) -> Tensor:
    """E[ρ − 1 − log ρ] over samples of π_old: unbiased for KL(π_old ‖ π), and never negative."""
    return (log_ratio.expm1() - log_ratio).mean()


def adapt_kl_penalty(beta: float, kl: float, target: float) -> float:
    """Double β when the KL is over 1.5 times its target, and halve it when under by as much."""
    beta *= 2.0 if kl > 1.5 * target else 0.5 if kl < target / 1.5 else 1.0
    # Unbounded, β would underflow while the learning rate decays, and never recover.
    return min(max(beta, 1e-4), 1e4)


def shaped_reward(g: Tensor, h: Tensor, next_h: Tensor, gamma: float) -> Tensor:
    """f = g(s) + γ h(s′) − h(s) (Fu et al. 2018, eq. 4)."""
    return g + gamma * next_h - h


def logistic_loss(expert_logits: Tensor, agent_logits: Tensor) -> Tensor:
    """−E_expert[log D] − E_agent[log(1 − D)], with D = sigmoid(logit).

    AIRL's D = exp f / (exp f + π(a|s)) has the logit f − log π(a|s).
    """
    return softplus(-expert_logits).mean() + softplus(agent_logits).mean()


def ranking_loss(scores: Tensor, above: Tensor) -> Tensor:
    """−E[log sigmoid(s_i − s_j)] over the pairs of ``(N,)`` scores where ``above[i, j]``."""
    return (softplus(scores[None, :] - scores[:, None]) * above).sum() / above.sum().clamp(min=1)
