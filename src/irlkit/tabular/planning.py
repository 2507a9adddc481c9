"""Dynamic programming."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import entr, softmax

from irlkit.core.types import Array
from irlkit.functional.linear import DIRECT_STATES
from irlkit.tabular import checks
from irlkit.tabular.exact import solve
from irlkit.tabular.mdp import MDP
from irlkit.tabular.tables import TabularPolicy, greedy

MAX_IMPROVEMENTS = 10_000


@dataclass(frozen=True, eq=False)
class Solution:
    """What an RL method found."""

    #: Q(s, a), of shape ``(S, A)``.
    q: Array
    #: V(s), of shape ``(S,)``.
    values: Array
    policy: TabularPolicy

    @classmethod
    def of(cls, q: Array, temperature: float = 0.0) -> Self:
        """The values and the policy that ``q`` implies. A temperature of 0 is greedy."""
        return cls(q, best_values(q, temperature), TabularPolicy(best_policy(q, temperature)))


def value_iteration(mdp: MDP, *, tolerance: float = 1e-8) -> Solution:
    """V(s) ← max_a [r(s, a) + γ Σ P(s′|s, a) V(s′)] (Bellman 1957).

    It stops when V is within ``tolerance`` of the optimum in every state.
    """
    return _iterate(mdp, 0.0, tolerance)


def soft_value_iteration(
    mdp: MDP, temperature: float = 1.0, *, tolerance: float = 1e-8
) -> Solution:
    """V(s) ← τ log Σ_a exp(Q(s, a) / τ), with π(a|s) = exp((Q − V) / τ) (Ziebart 2010).

    Terminal states are worth 0. The entropy bonus ends with the episode, so at a high
    temperature τ the agent would rather stay alive than finish.
    """
    return _iterate(mdp, checks.number("temperature", temperature, positive=True), tolerance)


def policy_iteration(mdp: MDP) -> Solution:
    """Solve V = r_π + γ P_π V, set π(s) ← argmax_a Q(s, a), and repeat (Howard 1960).

    Above 1,000 states, each improvement looks 1 / (1 − γ) backups ahead, to save evaluations.
    """
    return Solution.of(optimal_q(mdp, mdp.rewards))


def optimal_q(
    mdp: MDP, rewards: Array, guess: Array | None = None, temperature: float = 0.0
) -> Array:
    """Q* by hard or soft policy iteration. From a close ``guess`` it takes a step or two."""
    rewards = without_final_entropy(mdp, rewards, temperature)
    q = rewards if guess is None else guess
    for _ in range(MAX_IMPROVEMENTS):
        policy = best_policy(q, temperature)
        earned = policy * rewards + (temperature * entr(policy) if temperature else 0)
        values = solve(mdp, policy, earned.sum(axis=1))
        q = mdp.backup(rewards, values)
        # Testing the values, and not the policy, keeps tied actions from taking turns for ever.
        if (best_values(q, temperature) - values).max() <= 1e-10 * abs(q).max():
            return q
        for _ in range(round(1 / (1 - mdp.gamma)) if mdp.num_states > DIRECT_STATES else 0):
            q = mdp.backup(rewards, best_values(q, temperature))
    raise FloatingPointError("Policy iteration does not settle. Is gamma too close to 1?")


def without_final_entropy(mdp: MDP, rewards: Array, temperature: float) -> Array:
    """``rewards``, less the τ log A that a soft backup would add in each terminal state."""
    return np.asarray(rewards - temperature * np.log(mdp.num_actions) * mdp.terminal[:, None])


def best_values(q: Array, temperature: float = 0.0) -> Array:
    """max_a Q, or τ log Σ_a exp(Q / τ)."""
    # NumPy reduces a short last axis many times slower than a first one.
    columns = np.ascontiguousarray(q.T)
    top: Array = columns.max(axis=0)
    if temperature:
        top += temperature * np.log(np.exp((columns - top) / temperature).sum(axis=0))
    return top


def best_policy(q: Array, temperature: float = 0.0) -> Array:
    """The greedy probabilities, or softmax(Q / τ)."""
    return np.asarray(softmax(q / temperature, axis=1)) if temperature else greedy(q)


def _iterate(mdp: MDP, temperature: float, tolerance: float) -> Solution:
    tolerance = checks.number("tolerance", tolerance, positive=True)
    rewards = without_final_entropy(mdp, mdp.rewards, temperature)
    values, bound = np.zeros(mdp.num_states), np.inf
    while True:
        q = mdp.backup(rewards, values)
        previous, values = values, best_values(q, temperature)
        # A backup shrinks the change by γ at least. Rounding could hide that, and never stop.
        bound = mdp.gamma * min(bound, abs(values - previous).max())
        if not np.isfinite(bound):
            raise FloatingPointError("The values overflowed. Scale the rewards down.")
        if bound <= tolerance * (1 - mdp.gamma):
            return Solution.of(q, temperature)
