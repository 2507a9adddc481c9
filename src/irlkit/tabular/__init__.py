"""Reinforcement learning and inverse RL on finite MDPs with known, sparse transitions."""

from irlkit.tabular.bayesian import Posterior, bayesian_irl, split_r_hat
from irlkit.tabular.drawing import plot_policy, plot_reward
from irlkit.tabular.exact import expected_return, occupancy, policy_values
from irlkit.tabular.finite_horizon import exact_score
from irlkit.tabular.grids import gridworld
from irlkit.tabular.inverse import ConvergenceWarning, Fit
from irlkit.tabular.linear_program import linear_program_irl
from irlkit.tabular.max_entropy import max_causal_entropy_irl, max_entropy_irl
from irlkit.tabular.max_margin import max_margin_irl
from irlkit.tabular.mdp import MDP
from irlkit.tabular.planning import (
    Solution,
    policy_iteration,
    soft_value_iteration,
    value_iteration,
)
from irlkit.tabular.returns import monte_carlo, monte_carlo_control
from irlkit.tabular.sampling import Trajectory, sample
from irlkit.tabular.tables import TabularPolicy, TabularReward
from irlkit.tabular.temporal import q_learning, sarsa, td0
from irlkit.tabular.toy_text import from_gymnasium

__all__ = [
    "MDP",
    "ConvergenceWarning",
    "Fit",
    "Posterior",
    "Solution",
    "TabularPolicy",
    "TabularReward",
    "Trajectory",
    "bayesian_irl",
    "exact_score",
    "expected_return",
    "from_gymnasium",
    "gridworld",
    "linear_program_irl",
    "max_causal_entropy_irl",
    "max_entropy_irl",
    "max_margin_irl",
    "monte_carlo",
    "monte_carlo_control",
    "occupancy",
    "plot_policy",
    "plot_reward",
    "policy_iteration",
    "policy_values",
    "q_learning",
    "sample",
    "sarsa",
    "soft_value_iteration",
    "split_r_hat",
    "td0",
    "value_iteration",
]
