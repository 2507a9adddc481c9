from dataclasses import replace
from functools import partial
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

import irlkit as ik
from irlkit import tabular
from irlkit.tabular import MDP, ConvergenceWarning, Trajectory

pytestmark = pytest.mark.filterwarnings("error::irlkit.tabular.ConvergenceWarning")

GRID = tabular.gridworld("S...# .#X.. ...#. .X..G", slip=0.1, gamma=0.9)
KINDS = np.stack([GRID.grid.ravel() == kind for kind in "GX."], axis=1)
BEST = tabular.policy_iteration(GRID)
DEMOS = tabular.sample(GRID, BEST.policy, 100)
UNIFORM = np.full(GRID.shape, 0.25)
PLANNERS = [tabular.value_iteration, tabular.policy_iteration]


def bandit(rewards=None):
    """One choice of two, and then the episode ends."""
    return MDP([[[0, 1], [0, 1]]] * 2, rewards, terminal=[1])


def pulls(zeros, ones):
    actions = [0] * zeros + [1] * ones
    return [Trajectory(np.array([0, 1]), np.array([a]), None, True) for a in actions]


#: The bandit's one feature: whether the action is 1.
ARM = np.array([[[0.0], [1.0]]] * 2)


def random_mdp(states, actions=3, gamma=0.9):
    rng, pairs = np.random.default_rng(0), states * actions
    entries = (np.arange(pairs).repeat(3), rng.integers(states, size=3 * pairs))
    matrix = sparse.coo_array((rng.dirichlet([1, 1, 1], pairs).ravel(), entries), (pairs, states))
    return MDP(matrix, rng.normal(size=(states, actions)), gamma=gamma)


def share_of_best(policy, mdp=GRID):
    """The return of the most likely actions, over the optimal return."""
    best = mdp.start @ tabular.policy_iteration(mdp).values
    return tabular.expected_return(mdp, policy(np.arange(mdp.num_states))) / best


@pytest.fixture(scope="module")
def taxi():
    return tabular.from_gymnasium("Taxi-v4")


def test_every_form_of_transitions_and_rewards_agrees():
    dense = np.array([[[0.5, 0.5], [1, 0]], [[0, 1], [0.25, 0.75]]])
    flat = dense.reshape(4, 2)
    forms = (dense, flat, sparse.csr_matrix(flat), sparse.coo_array(dense))
    for form, rewards in product(forms, ([4, 8], [[6, 4], [8, 7]], np.tile([4, 8], (2, 2, 1)))):
        mdp = MDP(form, rewards)
        assert_allclose(mdp.dense, dense)
        assert_allclose(mdp.rewards, [[6, 4], [8, 7]])


def test_terminal_states_absorb_and_pay_nothing():
    mdp = MDP([[[0, 1]], [[1, 0]]], [[3], [5]], terminal=[False, True])
    assert_array_equal(mdp.dense, [[[0, 1]], [[0, 1]]])
    assert_allclose(tabular.value_iteration(mdp).values, [3, 0])


def test_gridworld_slips_sideways_and_stops_at_walls():
    mdp = tabular.gridworld(["S.", "#G"], slip=0.2, rewards={".": -0.5})
    assert_allclose(mdp.dense[0, 2], [0.2, 0.8, 0, 0])
    assert_allclose(mdp.dense[1, 1], [0.1, 0.1, 0, 0.8])
    assert mdp.rewards[1, 1] == pytest.approx(0.8 - 0.05)
    assert_array_equal(mdp.start, [1, 0, 0, 0])


def test_taxi_needs_its_terminal_states_made_absorbing(taxi):
    assert np.flatnonzero(taxi.terminal).tolist() == [0, 85, 410, 475]
    assert gym.make("Taxi-v4").unwrapped.P[0][0][0][1] != 0
    values = tabular.value_iteration(taxi).values
    # With the passenger aboard: at the destination, and one cell south of it.
    assert_allclose(values[[0, 16, 116]], [0, 20, -1 + 0.99 * 20])


def test_frozen_lake_has_its_known_value():
    lake = tabular.from_gymnasium("FrozenLake-v1")
    assert tabular.value_iteration(lake).values[0] == pytest.approx(0.542026, abs=1e-6)
    firm = tabular.from_gymnasium("FrozenLake-v1", is_slippery=False, gamma=0.5)
    assert tabular.value_iteration(firm).values[0] == pytest.approx(0.5**5)


def test_a_state_that_only_sometimes_ends_the_episode_is_refused():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    env.unwrapped.P[1][1] = [(1.0, 5, 0.0, False)]
    with pytest.raises(ValueError, match="state 5 ends an episode only sometimes"):
        tabular.from_gymnasium(env)


# The three lengths take the dense solver, the sparse one and the iterative one.
@pytest.mark.parametrize("length", [5, 200, 1100])
@pytest.mark.parametrize("plan", PLANNERS)
def test_a_corridor_has_geometric_values_and_occupancy(plan, length):
    mdp = tabular.gridworld("S" + "." * (length - 1) + "G", gamma=0.995)
    solution, powers = plan(mdp), 0.995 ** np.arange(length)
    assert_allclose(solution.values[:-1], powers[::-1], atol=1e-8)
    visits = tabular.occupancy(mdp, solution.policy)
    assert_allclose(visits[:-1, 2], powers)
    assert visits.sum() == pytest.approx(200)


def test_planners_agree_on_100_000_states():
    mdp = random_mdp(100_000, actions=2, gamma=0.5)
    iterated = tabular.value_iteration(mdp)
    assert_allclose(tabular.policy_iteration(mdp).values, iterated.values, atol=1e-7)
    earned = np.sum(tabular.occupancy(mdp, iterated.policy) * mdp.rewards)
    assert earned == pytest.approx(mdp.start @ iterated.values)


def test_soft_values_have_their_closed_form():
    rewards = [[0, 2 * np.log(3)]]
    endless = tabular.soft_value_iteration(MDP([[[1], [1]]], rewards, gamma=0.5), 2.0)
    assert_allclose(endless.values, [2 * np.log(4) / 0.5])
    assert_allclose(endless.policy.probabilities, [[0.25, 0.75]])
    once = tabular.soft_value_iteration(bandit(rewards * 2), 2.0)
    assert_allclose(once.values, [2 * np.log(4), 0], atol=1e-12)
    assert share_of_best(tabular.soft_value_iteration(GRID, 0.001).policy) > 0.999


def test_samples_match_the_occupancy_and_stop_where_they_should():
    episodes = tabular.sample(GRID, UNIFORM, 4000, horizon=60)
    visits = np.zeros(GRID.shape)
    for e in episodes:
        np.add.at(visits, (e.observations[:-1], e.actions), 0.9 ** np.arange(len(e)) / 4000)
        assert GRID.terminal[e.observations].tolist() == [False] * len(e) + [e.terminated]
        assert e.terminated or len(e) == 60
    alive = ~GRID.terminal
    assert_allclose(visits[alive], tabular.occupancy(GRID, UNIFORM)[alive], atol=0.04)
    assert {e.terminated for e in episodes} == {True, False}


def test_a_policy_samples_from_its_table():
    policy, states = tabular.TabularPolicy([[0.25, 0, 0.75]]), np.zeros(4000, int)
    assert set(policy(states)) == {2}
    assert_allclose(np.bincount(policy.sampling(1)(states)) / 4000, [0.25, 0, 0.75], atol=0.02)


PREDICTORS = [tabular.monte_carlo, partial(tabular.td0, steps=100_000)]


@pytest.mark.parametrize("predict", PREDICTORS)
def test_prediction_finds_the_exact_values(predict):
    anywhere = MDP(GRID.transitions, GRID.rewards, terminal=GRID.terminal, gamma=0.9)
    error = predict(anywhere, UNIFORM) - tabular.policy_values(GRID, UNIFORM)
    assert np.sqrt(np.mean(error**2)) < 0.05


@pytest.mark.parametrize("predict", PREDICTORS)
def test_a_time_out_bootstraps(predict):
    endless = MDP([[[1]]], [[1]], gamma=0.5)
    # Treating the time-out as an ending would give at most 1.5.
    assert predict(endless, [0], horizon=2) == pytest.approx([2], abs=0.1)


def test_a_learning_rate_scales_one_update():
    assert tabular.td0(bandit([[8, 8]] * 2), [0, 0], 1, learning_rate=0.25).tolist() == [2, 0]


@pytest.mark.parametrize("learn", [tabular.monte_carlo_control, tabular.q_learning, tabular.sarsa])
def test_control_learns(learn):
    assert share_of_best(learn(GRID).policy) > 0.93


@pytest.mark.parametrize("learn", [tabular.monte_carlo_control, tabular.q_learning, tabular.sarsa])
def test_the_seed_decides_the_result(learn):
    first, again, other = (learn(GRID, 1000, seed=seed).q for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_q_learning_is_off_policy_and_sarsa_is_not():
    off, on = (f(GRID, 200_000, epsilon=1.0).q[0] for f in (tabular.q_learning, tabular.sarsa))
    assert_allclose(off, BEST.q[0], atol=0.05)
    assert_allclose(on, GRID.backup(GRID.rewards, tabular.policy_values(GRID, UNIFORM))[0], 0, 0.05)


INVERSE = {
    "linear program": lambda mdp, _: tabular.linear_program_irl(mdp, BEST.policy),
    "max margin": tabular.max_margin_irl,
    "max margin, policy": lambda mdp, _: tabular.max_margin_irl(mdp, BEST.policy),
    "max entropy": tabular.max_entropy_irl,
    "causal": tabular.max_causal_entropy_irl,
    "causal, policy": lambda mdp, _: tabular.max_causal_entropy_irl(mdp, BEST.policy),
    "bayesian": lambda mdp, demos: tabular.bayesian_irl(mdp, demos[:10], KINDS, samples=600),
}


@pytest.mark.parametrize("method", INVERSE.values(), ids=INVERSE)
def test_inverse_rl_learns_without_the_true_reward(method):
    fit = method(GRID, DEMOS)
    assert share_of_best(fit.policy) > 0.95
    assert share_of_best(tabular.policy_iteration(GRID.with_rewards(fit.reward)).policy) > 0.95
    blind = GRID.with_rewards(np.full(GRID.shape, np.nan))
    hidden = [replace(e, rewards=e.rewards * np.nan) for e in DEMOS]
    assert_array_equal(method(blind, hidden).weights, fit.weights)


def test_the_linear_program_trades_margin_against_its_penalty():
    solve = partial(tabular.linear_program_irl, bandit(), features=ARM, margin=0)
    assert solve([1, 0], penalty=0.9).weights == pytest.approx([1])
    assert solve([0, 0], penalty=0.9).weights == pytest.approx([-1])
    with pytest.warns(ConvergenceWarning, match="No reward favours"):
        assert solve([1, 0], penalty=1.1).weights == pytest.approx([0])


def test_max_margin_mixes_policies_to_match_the_expert():
    fit = tabular.max_margin_irl(bandit(), pulls(1, 3), ARM)
    assert_allclose(fit.policy.probabilities[0], [0.25, 0.75])
    assert_allclose(fit.reward([0, 0], [0, 1], [1, 1]), [0, 1])


def test_max_margin_warns_of_episodes_that_are_cut_short():
    with pytest.warns(UserWarning, match="cut off 81%"):
        tabular.max_margin_irl(GRID, tabular.sample(GRID, BEST.policy, horizon=2))


@pytest.mark.parametrize("method", [tabular.max_entropy_irl, tabular.max_causal_entropy_irl])
def test_entropy_methods_find_the_log_odds(method):
    assert method(bandit(), pulls(1, 3), ARM).weights == pytest.approx([np.log(3)], abs=1e-3)


def test_max_entropy_matches_the_features_of_enumerated_paths():
    mdp, features = random_mdp(3, actions=2), np.random.default_rng(1).normal(size=(3, 2, 2))
    demos = tabular.sample(MDP(mdp.dense, start=0), np.full((3, 2), 0.5), 30, horizon=2)
    rewards = features @ tabular.max_entropy_irl(mdp, demos, features, penalty=0).weights
    paths = list(product(range(2), range(3), range(2)))
    mass = [mdp.dense[0, a, s] * np.exp(rewards[0, a] + rewards[s, b]) for a, s, b in paths]
    model = np.average([features[0, a] + features[s, b] for a, s, b in paths], 0, mass)
    seen = np.mean([features[e.observations[:-1], e.actions].sum(0) for e in demos], axis=0)
    assert_allclose(model, seen, atol=1e-3)


def test_causal_entropy_recovers_weights_from_a_policy_or_from_short_episodes():
    mdp, features = random_mdp(8), np.random.default_rng(1).normal(size=(8, 3))
    weights = np.array([1.0, -2.0, 0.5])
    expert = tabular.soft_value_iteration(mdp.with_rewards(features @ weights)).policy
    fit = partial(tabular.max_causal_entropy_irl, mdp, features=features, penalty=0)
    assert_allclose(fit(expert).weights, weights, atol=0.01)
    assert_allclose(fit(tabular.sample(mdp, expert, 4000, horizon=2)).weights, weights, atol=0.15)


def test_causal_entropy_agrees_with_imitation(tmp_path):
    pytest.importorskip("imitation")
    import torch
    from imitation.algorithms import mce_irl
    from imitation.rewards.reward_nets import BasicRewardNet
    from imitation.util.logger import configure
    from seals.base_envs import TabularModelPOMDP

    # imitation's horizon is finite and undiscounted, which a discount near 1 approaches. It pays
    # for being in a state.
    mdp, truth = random_mdp(6, gamma=0.999), np.array([1.0, -1, 0.5, 0, 2, -0.5])
    env = TabularModelPOMDP(
        transition_matrix=mdp.dense, observation_matrix=np.eye(6, dtype=np.float32),
        reward_matrix=truth, horizon=40, initial_state_dist=mdp.start,
    )  # fmt: skip
    expert = tabular.soft_value_iteration(mdp.with_rewards(truth[:, None].repeat(3, 1))).policy
    assert_allclose(
        expert.probabilities, mce_irl.mce_partition_fh(env, discount=0.999)[2][0], atol=1e-5
    )

    torch.manual_seed(0)
    net = BasicRewardNet(env.observation_space, env.action_space, use_action=False, hid_sizes=[])
    peer = mce_irl.MCEIRL(
        mce_irl.mce_occupancy_measures(env)[1], env, net, np.random.default_rng(0),
        optimizer_kwargs={"lr": 0.1}, log_interval=None, custom_logger=configure(tmp_path, []),
    )  # fmt: skip
    peer.train(max_iter=400)
    theirs = net(torch.eye(6), None, None, None).detach().numpy()
    ours = tabular.max_causal_entropy_irl(mdp, expert, np.eye(6).repeat(3, 0), penalty=0)
    assert_allclose(ours.weights - ours.weights.mean(), theirs - theirs.mean(), atol=0.05)
    assert_allclose(ours.policy.probabilities, peer.policy.pi[0], atol=0.01)


def test_the_posterior_matches_quadrature():
    posterior = tabular.bayesian_irl(bandit(), pulls(1, 3), ARM, confidence=2.0)
    w = np.linspace(-6, 6, 2001)
    density = np.exp(-(w**2) / 2) * expit(2 * w) ** 3 * expit(-2 * w)
    mean = np.average(w, weights=density)
    assert posterior.samples.shape == (4, 2000, 1)
    assert posterior.weights == pytest.approx([mean], abs=0.04)
    assert posterior.samples.var() == pytest.approx(np.cov(w, aweights=density), rel=0.1)


def test_split_r_hat_sees_a_drift_that_all_chains_share():
    # The halves have variance 2, and their means 1, 5, 1, 5 have variance 16/3.
    assert tabular.split_r_hat([[0, 2, 4, 6]] * 2) == pytest.approx(np.sqrt(1 / 2 + 8 / 3))
    assert tabular.split_r_hat(np.ones((2, 4))) == np.inf


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (tabular.bayesian_irl, {"samples": 20, "warmup": 5}, "R-hat"),
        (tabular.max_margin_irl, {"iterations": 1}, "margin is still"),
        (tabular.max_entropy_irl, {"iterations": 1}, "stopped after 1"),
        (tabular.max_causal_entropy_irl, {"iterations": 1}, "stopped after 1"),
    ],
)
def test_an_unfinished_fit_warns(method, options, message):
    with pytest.warns(ConvergenceWarning, match=message):
        method(GRID, DEMOS, **options)


def test_taxi_results_work_with_the_rest_of_the_library(taxi):
    env, expert = ik.make_env("Taxi-v4", num_envs=8), tabular.policy_iteration(taxi).policy
    demos = ik.collect_demos(expert, env, episodes=200, seed=0)
    fit = tabular.max_causal_entropy_irl(taxi, demos)
    for policy in (fit.policy, tabular.linear_program_irl(taxi, expert).policy):
        assert ik.evaluate(policy, env, episodes=64, seed=1).mean > 7
    assert len(ik.Demos(tabular.sample(taxi, expert, 3), env)) == 3


def test_ppo_learns_from_a_tabular_reward():
    make = partial(gym.make, "FrozenLake-v1", desc=["SFG", "HFF"], is_slippery=False)
    lake = tabular.from_gymnasium(make())
    demos = tabular.sample(lake, tabular.policy_iteration(lake).policy, 5)
    env = ik.make_env(make, num_envs=8)
    agent = ik.PPO(env)
    ik.train(agent, env, steps=15_000, reward=tabular.max_causal_entropy_irl(lake, demos).reward)
    assert ik.evaluate(agent.policy, env, episodes=8).mean == 1


def test_a_state_reward_is_paid_on_entry():
    assert tabular.TabularReward([5, 7])([0, 1], None, [1, 0]).tolist() == [7, 5]


def test_arrows_point_where_the_policy_goes(tmp_path):
    mdp = tabular.gridworld("S. #G")
    figure = tabular.plot_policy(mdp, [2, 1, 0, 0], tmp_path / "policy.png")
    arrows = figure.axes[0].collections[-1]
    drawn = np.stack([arrows.X, arrows.Y, np.sign(arrows.U), np.sign(arrows.V)], axis=1)
    assert drawn.tolist() == [[0, 0, 1, 0], [1, 0, 0, 1]]
    assert figure.axes[0].yaxis_inverted()
    assert (tmp_path / "policy.png").read_bytes().startswith(b"\x89PNG")


def test_rewards_are_drawn_where_they_are_paid(taxi):
    mdp = tabular.gridworld("S. #G")
    image = tabular.plot_reward(mdp, [1, 2, 3, 4]).axes[0].images[-1]
    assert image.get_array().tolist() == [[1, 2], [3, 4]]
    triangles = tabular.plot_reward(mdp).axes[0].collections[-1]
    paid = triangles.get_paths()[triangles.get_array().argmax()].vertices
    assert set(map(tuple, paid)) == {(1, 0), (0.5, 0.5), (1.5, 0.5)}
    assert_array_equal(tabular.plot_reward(taxi).axes[0].images[0].get_array(), taxi.rewards.T)


def test_a_single_action_leaves_nothing_to_explain():
    with pytest.warns(ConvergenceWarning, match="No reward favours"):
        tabular.linear_program_irl(MDP([[[1]]]), [0])


STAY = np.eye(2)[:, None]
ONE = DEMOS[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MDP(np.ones((2, 2, 3))), r"shape \(S, A, S\)"),
        (lambda: MDP([[[1, 0]], [[0.5, 0.4]]]), "state 1, action 0 sum to 0.9"),
        (lambda: MDP([[[2, -1]], [[0, 1]]]), "negative or NaN"),
        (lambda: MDP([[[np.nan, 1]], [[0, 1]]]), "negative or NaN"),
        (lambda: MDP(STAY, [1, 2, 3]), "rewards must have"),
        (lambda: MDP(STAY, gamma=1), "gamma"),
        (lambda: MDP(STAY, start=[0.5, 0.6]), "start must be probabilities"),
        (lambda: MDP(STAY, start=1, terminal=[1]), "terminal state 1"),
        (lambda: MDP(STAY, terminal=[2]), "from 0 to 1, got 2"),
        (lambda: MDP(STAY, terminal=[0, 1]), "Every state"),
        (lambda: tabular.value_iteration(MDP(STAY)), "no rewards"),
        (lambda: tabular.q_learning(MDP(STAY, [0, np.nan])), "NaN"),
        (lambda: tabular.soft_value_iteration(GRID, 0), "temperature"),
        (lambda: tabular.sarsa(GRID, epsilon=2), "epsilon"),
        (lambda: tabular.gridworld("S. G"), "one length"),
        (lambda: tabular.gridworld("S?G"), r"unknown cells \['\?'\]"),
        (lambda: tabular.from_gymnasium("CartPole-v1"), "no table P"),
        (lambda: tabular.from_gymnasium("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: tabular.occupancy(GRID, [0, 1]), "20 actions"),
        (lambda: tabular.occupancy(GRID, BEST), "got a Solution"),
        (lambda: BEST.policy([-1]), "from 0 to 19, got -1"),
        (lambda: BEST.policy(np.zeros((2, 4))), "vector of integers"),
        (lambda: tabular.max_entropy_irl(GRID, []), "no steps"),
        (lambda: tabular.max_entropy_irl(GRID, BEST.policy), "Expected episodes"),
        (lambda: tabular.max_entropy_irl(GRID, DEMOS, horizon=2), "horizon is 2"),
        (lambda: tabular.max_entropy_irl(GRID, DEMOS, np.ones((3, 2))), "features must"),
        (lambda: tabular.max_margin_irl(GRID, [replace(ONE, actions=None)]), "no actions"),
        (lambda: tabular.max_margin_irl(GRID, [replace(ONE, actions=[0])]), "2 observations"),
        (lambda: tabular.linear_program_irl(GRID, DEMOS), "needs a policy"),
        (lambda: tabular.bayesian_irl(GRID, DEMOS, chains=1), "2 chains"),
        (lambda: tabular.bayesian_irl(GRID, DEMOS, np.ones((20, 201))), "201 weights"),
        (lambda: tabular.plot_reward(GRID, [1, 2]), "of shape"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_tables_save_and_load(tmp_path):
    ik.save(tabular.TabularPolicy([[0.25, 0.75], [1.0, 0.0]]), tmp_path / "policy")
    ik.save(tabular.TabularReward([[1.0, 2.0], [3.0, 4.0]]), tmp_path / "reward")
    policy, reward = ik.load_expert(tmp_path / "policy"), ik.load(tmp_path / "reward")
    assert policy.probabilities.tolist() == [[0.25, 0.75], [1.0, 0.0]]
    assert reward(np.array([0, 1]), policy(np.array([0, 1])), None).tolist() == [2.0, 3.0]
    with pytest.raises(ValueError, match="holds a reward"):
        ik.load_expert(tmp_path / "reward")
