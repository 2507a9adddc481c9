"""A posterior over rewards, by Markov chain Monte Carlo."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from irlkit.core.config import count
from irlkit.core.types import Array
from irlkit.tabular import checks
from irlkit.tabular.inverse import ConvergenceWarning, Episodes, Features, Fit, read, tally
from irlkit.tabular.mdp import MDP
from irlkit.tabular.planning import Solution, best_values, optimal_q

MAX_R_HAT = 1.1
MAX_FEATURES = 200
#: The share of proposals that the warm-up tunes a chain to accept.
ACCEPTANCE = 0.3


@dataclass(frozen=True, eq=False)
class Posterior(Fit):
    """Samples of the weights. ``weights`` and ``reward`` are their mean."""

    #: Of shape ``(chains, samples, K)``, without the warm-up.
    samples: Array
    #: The split R-hat of each weight.
    r_hat: Array

    @property
    def converged(self) -> bool:
        """Whether every split R-hat is below 1.1."""
        return bool((self.r_hat < MAX_R_HAT).all())


def bayesian_irl(
    mdp: MDP,
    demos: Episodes,
    features: Any = None,
    *,
    confidence: float = 5.0,
    samples: int = 2000,
    warmup: int = 1000,
    chains: int = 4,
    seed: int = 0,
) -> Posterior:
    """Sample the posterior of a reward's weights (Ramachandran and Amir 2007).

    p(w|demos) ∝ N(w; 0, I) Π exp(α Q*(s, a)) / Σ_b exp(α Q*(s, b)), over the demonstrated steps.
    Q* is optimal for w · φ, and α is the ``confidence`` that the expert takes the best action.

    Each chain is a Metropolis random walk from a draw of the prior, which tunes its proposal for
    ``warmup`` steps and then records ``samples``. A :class:`ConvergenceWarning` says if the chains
    disagree. The result's policy is optimal for the mean reward, which minimises expected regret.
    """
    confidence = checks.number("confidence", confidence, positive=True)
    samples, warmup = count("samples", samples), count("warmup", warmup)
    if (chains := count("chains", chains)) < 2 or samples < 4:
        raise ValueError("The convergence check needs at least 2 chains of 4 samples.")
    phi, steps = Features(mdp, features), tally(mdp, read(mdp, demos))
    if phi.size > MAX_FEATURES:
        raise ValueError(
            f"A random walk cannot explore {phi.size} weights. Pass at most {MAX_FEATURES} "
            "features, or use max_causal_entropy_irl."
        )
    q, visits = np.zeros(mdp.shape), steps.sum(axis=1)

    def log_density(weights: Array) -> float:
        nonlocal q
        q = optimal_q(mdp, phi.rewards(weights), q)
        likelihood = confidence * np.vdot(steps, q) - visits @ best_values(confidence * q, 1.0)
        return float(likelihood - weights @ weights / 2)

    rngs = np.random.default_rng(seed).spawn(chains)
    draws = np.stack([_walk(log_density, phi.size, warmup, samples, rng) for rng in rngs])
    mean = draws.mean(axis=(0, 1))
    policy = Solution.of(optimal_q(mdp, phi.rewards(mean), q)).policy
    posterior = Posterior(phi.reward(mean), policy, mean, draws, split_r_hat(draws))
    if not posterior.converged:
        warnings.warn(
            f"The chains disagree: split R-hat is {posterior.r_hat.max():.2f}, and should be below "
            f"{MAX_R_HAT}. Raise samples and warmup, or use fewer features.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return posterior


def split_r_hat(samples: ArrayLike) -> Array:
    """√((n − 1) / n + B / W), for ``(chains, samples, ...)`` (Gelman et al. 2013, ch. 11).

    Each chain is split into halves of n samples. W is the mean of their variances, and B the
    variance of their means. It nears 1 as chains mix, and is infinite for those that never move.
    """
    draws = np.asarray(samples, np.float64)
    if draws.ndim < 2 or draws.shape[1] < 4:
        raise ValueError(f"Expected shape (chains, 4 or more samples, ...), got {draws.shape}.")
    n = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :n], draws[:, -n:]])
    within, between = halves.var(axis=1, ddof=1).mean(axis=0), halves.mean(axis=1).var(0, ddof=1)
    ratio = np.divide(between, within, out=np.full(np.shape(within), np.inf), where=within > 0)
    return np.asarray(np.sqrt((n - 1) / n + ratio))


def _walk(
    log_density: Callable[[Array], float],
    size: int,
    warmup: int,
    samples: int,
    rng: np.random.Generator,
) -> Array:
    """One chain, of shape ``(samples, size)``."""
    path, here = np.empty((warmup + samples, size)), rng.standard_normal(size)
    density, scale = log_density(here), 1.0
    shape: Array = np.eye(size)
    for t in range(len(path)):
        proposal = here + scale * shape @ rng.standard_normal(size)
        proposed = log_density(proposal)
        chance = np.exp(min(proposed - density, 0.0))
        if rng.random() < chance:
            here, density = proposal, proposed
        path[t] = here
        if t < warmup:
            scale *= np.exp(0.1 * (chance - ACCEPTANCE))
        if t >= 20 and t in (warmup // 4, warmup // 2, 3 * warmup // 4):
            # Rewards that explain the same behaviour form narrow ridges, which steps must follow.
            spread = np.cov(path[t // 2 : t].T) + 0.1 * scale**2 * shape @ shape.T
            shape, scale = np.linalg.cholesky(spread), 2.4 / np.sqrt(size)
    return path[warmup:]
