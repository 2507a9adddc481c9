"""The tabular methods, on slippery grids with a random reward in each state."""

from functools import partial

import numpy as np
from imitation.algorithms import mce_irl
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util.logger import configure
from seals.base_envs import TabularModelPOMDP

from cases import IMITATION, Case
from irlkit import tabular

HORIZON = 50


def world(states):
    """The MDP, whose discount has imitation's finite horizon as its mean, and its rewards."""
    side = round(states**0.5)
    mdp = tabular.gridworld(["." * side] * (states // side), slip=0.1, gamma=1 - 1 / HORIZON)
    truth = np.random.default_rng(0).normal(scale=0.5, size=mdp.num_states)
    return mdp.with_rewards(truth), truth


def planning(plan):
    return lambda states: partial(plan, world(states)[0])


def learning(learn, given_policy):
    def maker(budget):
        mdp, _ = world(256)
        return partial(learn, mdp, *[np.full(mdp.shape, 0.25)] * given_policy, budget)

    return maker


def inverse(fit, features=None, episodes=False, **options):
    def maker(states):
        mdp, _ = world(states)
        expert = tabular.soft_value_iteration(mdp).policy
        shown = tabular.sample(mdp, expert, 50, horizon=HORIZON) if episodes else expert
        phi = features and np.random.default_rng(1).normal(size=(mdp.num_states, features))
        return partial(fit, mdp, shown, phi, **options)

    return maker


def peer_causal_entropy(states):
    mdp, truth = world(states)
    env = TabularModelPOMDP(
        transition_matrix=mdp.dense, observation_matrix=np.eye(len(truth), dtype=np.float32),
        reward_matrix=truth, horizon=HORIZON, initial_state_dist=mdp.start,
    )  # fmt: skip
    net = BasicRewardNet(env.observation_space, env.action_space, use_action=False, hid_sizes=[])
    return mce_irl.MCEIRL(
        mce_irl.mce_occupancy_measures(env)[1], env, net, np.random.default_rng(0),
        log_interval=None, custom_logger=configure("peer", []),
    ).train  # fmt: skip


def cases():
    for plan in (tabular.value_iteration, tabular.soft_value_iteration, tabular.policy_iteration):
        yield Case(plan.__name__, 2000, "states", planning(plan))
    for learn, size, unit in (
        (tabular.td0, 30_000, "steps"),
        (tabular.q_learning, 30_000, "steps"),
        (tabular.sarsa, 30_000, "steps"),
        (tabular.monte_carlo, 500, "episodes"),
        (tabular.monte_carlo_control, 500, "episodes"),
    ):
        given_policy = learn in (tabular.td0, tabular.monte_carlo)
        yield Case(learn.__name__, size, unit, learning(learn, given_policy))
    fit = tabular.max_causal_entropy_irl
    yield Case(fit.__name__, 25, "states", inverse(fit), peer_causal_entropy, IMITATION)
    for fit, options in (
        (tabular.max_entropy_irl, {"episodes": True}),
        (tabular.max_margin_irl, {}),
        (tabular.linear_program_irl, {}),
        (tabular.bayesian_irl, {"episodes": True, "samples": 50, "warmup": 50, "chains": 2}),
    ):
        yield Case(fit.__name__, 64, "states", inverse(fit, features=8, **options))
