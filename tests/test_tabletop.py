"""Tabletop's rules against EARL's numbers."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import irlkit as ik
from irlkit.envs.tabletop import TabletopDemonstrator

NAME = "irlkit/Tabletop-v0"


def after(env, action, times=1):
    return [env.step(np.array(action, np.float32)) for _ in range(times)][-1]


def test_it_passes_both_checkers_without_a_warning():
    env = gym.make(NAME, render_mode="rgb_array")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
        sb3_check_env(env)
    env.reset()
    # The gripper is drawn in the centre, and the mug to its right.
    assert env.render()[96, [96, 170]].tolist() == [[0, 90, 180], [213, 94, 0]]


def test_the_start_and_the_goals_are_earls():
    obs = ik.make_env(NAME, 100).reset()[0]
    assert (obs[:, [0, 1, 2, 3, 4, 5, 6, 7, 10, 11]] == [0, 0, 2.5, 0, -1, -1, 0, 0, -1, -1]).all()
    assert {*map(tuple, obs[:, 8:10])} == {(-2.5, -1), (-2.5, 1), (0, 2), (0, -2)}


def test_the_mug_follows_only_a_closed_grip_within_reach():
    env = gym.make(NAME)
    env.reset(seed=0)
    for action, times, state in [
        ((5, 0, 1), 11, [2.2, 0, 2.5, 0, -1, -1]),
        ((0, 0.5, 1), 2, [2.2, 0.2, 2.5, 0.2, 0, 0]),
        ((1, 0, 1), 5, [2.8, 0.2, 2.8, 0.2, 0, 0]),
        ((-1, -1, 0), 1, [2.6, 0, 2.8, 0.2, -1, -1]),
    ]:
        np.testing.assert_allclose(after(env, action, times)[0][:6], state, atol=1e-6)


@pytest.mark.parametrize(
    ("success", "gripper", "error", "done"),
    [
        ("joint", 0.14, 0.14, True), ("joint", 0.15, 0.15, False), ("joint", 1, 0, False),
        ("mug", 1, 0.14, True), ("mug", 0, 0.16, False),
    ],
)  # fmt: skip
def test_success(success, gripper, error, done):
    env = gym.make(NAME, success=success)
    goal = env.reset(seed=0)[0][8:10]
    env.unwrapped.copies.state[0, :4] = gripper, 0, goal[0] + error, goal[1]
    assert after(env, (0, 0, -1))[1:3] == (done, done)


def test_the_shifted_start_is_that_of_the_single_life():
    obs = ik.make_env(NAME, 200, shifted=True).reset()[0]
    assert (abs(abs(obs[:, 2:4]) - [2.7, 1.5]) <= 0.15).all() and obs[:, 2].max() <= 2.8001
    assert {*np.sign(obs[:, 3])} == {-1, 1}
    assert {*map(tuple, obs[:, 8:10])} == {(-2.5, -1), (-2.5, 1)}


@pytest.mark.parametrize("options", [{}, {"shifted": True, "success": "mug"}, {"resets": False}])
def test_the_demonstrator_succeeds(options):
    score = ik.evaluate(TabletopDemonstrator(), ik.make_env(NAME, 50, **options), 100)
    assert score.mean == 1 and score.lengths.max() < 100


def test_without_resets_an_episode_only_draws_a_goal():
    env = ik.make_env(NAME, 1, resets=False, reset_every=50, max_episode_steps=2)
    right = lambda obs: np.array([[0.25, 0, -1]])  # noqa: E731
    episodes = [e.observations for e in ik.collect_demos(right, env, 27)]
    np.testing.assert_allclose([e[0, 0] for e in episodes], np.arange(27) % 25 / 10, atol=1e-6)
    assert len({tuple(e[0, 8:10]) for e in episodes[:25]}) == 4


def test_the_continuing_variant_pays_for_staying_at_the_goal():
    env = ik.make_env(NAME, 1, resets=False, terminate=False, max_episode_steps=400)
    score = ik.evaluate(TabletopDemonstrator(noise=0), env, 2)
    assert score.lengths.tolist() == [400, 400] and (score.returns > 330).all()
