"""Seconds for dynamic programming on 100,000 states, and for MCE IRL beside imitation's.

python benchmarks/tabular.py
"""

import importlib.util
import tempfile
import time

import numpy as np
import tyro

from irlkit import tabular


def timed(function, *args, **options):
    start = time.perf_counter()
    return function(*args, **options), time.perf_counter() - start


def planning(rows, columns):
    layout = ["." * columns] * (rows - 1) + ["." * (columns - 1) + "G"]
    mdp, seconds = timed(tabular.gridworld, layout, slip=0.1)
    print(f"{mdp}\n  {'gridworld':22}{seconds:8.2f} s")
    for plan in (tabular.soft_value_iteration, tabular.policy_iteration, tabular.value_iteration):
        solution, seconds = timed(plan, mdp)
        print(f"  {plan.__name__:22}{seconds:8.2f} s   mean value {solution.values.mean():.6f}")
    for use in (tabular.policy_values, tabular.occupancy, tabular.sample):
        print(f"  {use.__name__:22}{timed(use, mdp, solution.policy)[1]:8.2f} s")


def causal_entropy(side, horizon):
    """Each library fits one weight a state to the exact soft-optimal expert of its own model.

    imitation's horizon is finite, so irlkit gets the discount with that mean horizon. The error is
    the largest gap between the expert's and the fit's share of time in a state.
    """
    states = side * side
    mdp = tabular.gridworld(["." * side] * side, slip=0.1, gamma=1 - 1 / horizon)
    truth = np.random.default_rng(0).normal(scale=0.5, size=states)
    features = np.eye(states).repeat(4, axis=0)
    expert = tabular.soft_value_iteration(mdp.with_rewards(truth[:, None].repeat(4, 1))).policy
    fit, seconds = timed(tabular.max_causal_entropy_irl, mdp, expert, features, penalty=0)
    gap = (tabular.occupancy(mdp, fit.policy) - tabular.occupancy(mdp, expert)).sum(axis=1)
    print(f"Maximum causal entropy, {states} states, horizon {horizon}")
    print(f"  {'irlkit':22}{seconds:8.2f} s   error {abs(gap).max() / horizon:.1e}")
    if importlib.util.find_spec("imitation") is None:
        print("  imitation is not installed")
        return

    import torch
    from imitation.algorithms import mce_irl
    from imitation.rewards.reward_nets import BasicRewardNet
    from imitation.util.logger import configure
    from seals.base_envs import TabularModelPOMDP

    torch.manual_seed(0)
    env = TabularModelPOMDP(
        transition_matrix=mdp.dense, observation_matrix=np.eye(states, dtype=np.float32),
        reward_matrix=truth, horizon=horizon, initial_state_dist=mdp.start,
    )  # fmt: skip
    visits = mce_irl.mce_occupancy_measures(env)[1]
    net = BasicRewardNet(env.observation_space, env.action_space, use_action=False, hid_sizes=[])
    with tempfile.TemporaryDirectory() as folder:
        peer = mce_irl.MCEIRL(
            visits, env, net, np.random.default_rng(0), log_interval=None,
            custom_logger=configure(folder, []),
        )  # fmt: skip
        fitted, seconds = timed(peer.train)
    print(f"  {'imitation':22}{seconds:8.2f} s   error {abs(fitted - visits).max() / horizon:.1e}")


def main(rows: int = 250, columns: int = 400, side: int = 16, horizon: int = 50):
    """Plan on a grid of rows × columns, and fit on one of side × side."""
    planning(rows, columns)
    causal_entropy(side, horizon)


if __name__ == "__main__":
    tyro.cli(main)
