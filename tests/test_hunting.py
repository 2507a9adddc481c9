"""Hunting's rules against the report's numbers, and its exact model against the simulation."""

import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import irlkit as ik
from irlkit.core.task import Task
from irlkit.envs.hunting import DOWN, HUNT, LEFT, PICK_UP, PREY, RIGHT, UP
from irlkit.envs.hunting_model import HuntingModel

NAME = "irlkit/Hunting-v0"


@pytest.fixture(scope="module")
def model():
    return HuntingModel()


def placed(hunter, axe, prey, /, copies=1, **options):
    """A vector environment with things in the given cells, which are numbered row by row."""
    env = gym.make_vec(NAME, copies, **options)
    env.reset(seed=0)
    env.copies.state[:, :3] = hunter, axe, prey
    return env


def play(env, *actions):
    """The rewards and terminations of the first copy, and its last observation."""
    steps = [env.step(np.full(env.num_envs, action)) for action in actions]
    return [s[1][0] for s in steps], [s[2][0] for s in steps], steps[-1][0][0]


def test_importing_irlkit_registers_both_environments_without_torch():
    code = (
        "import sys, irlkit, gymnasium as gym\n"
        "for name in 'Hunting', 'Tabletop':\n"
        "    gym.make(f'irlkit/{name}-v0').reset(), gym.make_vec(f'irlkit/{name}-v0', 2).reset()\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("observation", ["state", "pixels", "index"])
@pytest.mark.parametrize("resets", [True, False])
def test_it_passes_both_checkers_without_a_warning(observation, resets):
    env = gym.make(NAME, observation=observation, resets=resets, render_mode="rgb_array")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
        sb3_check_env(env)
    assert env.render().shape == (240, 240, 3)


def test_the_rewards_are_the_reports():
    env = placed(0, 1, 6, dynamism=0)
    route = [UP, PICK_UP, RIGHT, DOWN, HUNT, UP, PICK_UP, PICK_UP, HUNT, DOWN, HUNT]
    rewards, ends, obs = play(env, *route)
    # A wall, no axe here, two moves, no axe in hand, a move, the axe, no second axe, no prey here.
    assert rewards == [-1, -11, -1, -1, -11, -1, 19, -11, -11, -1, 19]
    assert ends == [False] * 10 + [True]
    assert obs.tolist() == [0.25, 0.25, 0, 0, 0, 0, 1, 1, 0, 1]
    assert play(placed(0, 1, 6, dynamism=0, sparse=True), *route)[0] == [0] * 10 + [1]


def test_an_observation_holds_the_offsets():
    obs = play(placed(7, 20, 9, dynamism=0), LEFT)[2]
    assert obs.tolist() == [0.25, 0.25, 0.75, -0.25, 0, 0.75, 0, 0, 0, 0]


def test_reward_shaping_pays_for_each_cell_gained():
    env = placed(0, 1, 6, dynamism=0, sparse=True, reward_shaping=0.5)
    rewards = play(env, DOWN, UP, RIGHT, PICK_UP, RIGHT, LEFT, DOWN, HUNT)[0]
    assert rewards == [-0.5, 0.5, 0.5, 0, -0.5, 0.5, 0.5, 1]


@pytest.mark.parametrize(
    ("options", "chances"),
    [
        # Up, down, left, right and stay, from the centre, with the hunter two cells to the left.
        ({}, [0.175 + 0.2 / 3, 0.175 + 0.2 / 3, 0.175, 0.175 + 0.2 / 3, 0.1]),
        ({"prey": "bunny"}, [0, 0, 0.1, 0, 0.9]),
        ({"bunnies": 1}, [0, 0, 0.1, 0, 0.9]),
        ({"prey": "bunny", "dynamism": 0.5}, [0, 0, 0.05, 0, 0.95]),
        ({"dynamism": 0}, [0, 0, 0, 0, 1]),
    ],
)
def test_the_prey_moves_as_the_report_says(options, chances):
    env = placed(10, 0, 12, 40_000, **options)
    play(env, LEFT)
    shares = np.bincount(env.copies.state[:, PREY], minlength=25)[[7, 17, 11, 13, 12]] / 40_000
    np.testing.assert_allclose(shares, chances, atol=0.008)


def test_the_deer_follows_the_bunnies():
    env = placed(0, 0, 0, 500, bunnies=1, resets=False)
    play(env, PICK_UP, HUNT, UP)
    assert (env.copies.state[:, PREY] == 0).all()
    play(env, UP)
    assert 0.4 < (env.copies.state[:, PREY] != 0).mean() < 0.7


@pytest.mark.parametrize("scatter", [False, True])
def test_without_resets_only_scattering_moves_anything(scatter):
    env = placed(12, 12, 12, 50, dynamism=0, resets=False, scatter=scatter)
    assert play(env, PICK_UP, HUNT, LEFT)[:2] == ([19, 19, 0], [False, True, False])
    hunter, axe, prey = env.copies.state.T[:3]
    assert (hunter == 12).all()
    assert len({*axe}) > 10 < len({*prey}) if scatter else {*axe, *prey} == {12}


@pytest.mark.parametrize("options", [{}, {"resets": False, "reset_every": 330, "scatter": True}])
def test_the_vector_environment_is_the_single_one(options, model):
    native = gym.make_vec(NAME, 1, max_episode_steps=9, **options)
    single = gym.make_vec(NAME, 1, vectorization_mode="sync", max_episode_steps=9, **options)
    obs = native.reset(seed=3)[0]
    np.testing.assert_array_equal(obs, single.reset(seed=3)[0])
    # The native one draws for a filler step too, which parts the streams at an episode's end.
    for _ in range(700):
        single.envs[
            0
        ].unwrapped.np_random.bit_generator.state = native.np_random.bit_generator.state
        if native._ended.size:
            single.envs[0].unwrapped.np_random.random()
        ours, theirs = native.step(actions := model.policy(obs)), single.step(actions)
        for a, b in zip(ours[:4], theirs[:4], strict=True):
            np.testing.assert_array_equal(a, b)
        obs = ours[0]


def test_make_env_gives_the_native_one_with_its_options():
    env = ik.make_env(NAME, 4, observation="pixels", size=4, max_episode_steps=30)
    task = Task.of(env)
    assert type(env.unwrapped).__name__ == "HuntingVectorEnv"
    assert (task.time_limit, task.layout.image, task.options["size"]) == (30, (3, 32, 32), 4)
    assert ik.evaluate(lambda obs: np.zeros(4, int), env, 4).lengths.tolist() == [30] * 4
    assert ik.evaluate(lambda obs: np.zeros(16, int), ik.make_env(NAME), 2).mean == -200
    assert Task.of(ik.make_env(NAME, observation="pixels", stack=2)).layout.stack == 2


@pytest.mark.parametrize("options", [{}, {"prey": "bunny", "size": 3, "reward_shaping": 2.0}])
def test_the_model_predicts_the_simulation(options, model):
    model = HuntingModel(**options) if options else model
    env, rng = ik.make_env(NAME, 2000, **options), np.random.default_rng(0)
    exact = model.score(model.policy)
    assert exact.normalised == pytest.approx(1, abs=1e-4)
    for policy, value in (
        (model.policy, exact.policy),
        (lambda obs: rng.integers(6, size=len(obs)), exact.random),
    ):
        returns = ik.evaluate(policy, env, 2000).returns
        assert abs(returns.mean() - value) < 4 * returns.std() / 2000**0.5


def test_the_model_tabulates_any_reward(model):
    def reward(obs, actions, next_obs, terminated):
        picked = next_obs[:, 8] > obs[:, 8]
        return np.where(picked | terminated, 19, np.where(actions >= PICK_UP, -11, -1))

    np.testing.assert_allclose(model.rewards(reward), model.mdp.rewards)


def test_the_static_optimum_has_a_closed_form():
    # Two walks between different cells of the grid, of 10/3 steps each, and two rewards of 19.
    model = HuntingModel(dynamism=0)
    assert model.score(model.policy).policy == pytest.approx(38 - 20 / 3)
    assert model.dynamism() == 0


def test_dynamism_is_the_entropy_of_the_next_state(model):
    # On a 2×2 grid the bunny is beside the hunter half the time, and opposite a quarter of it.
    beside = -(0.9 * np.log2(0.9) + 0.1 * np.log2(0.1))
    bunny = HuntingModel(size=2, prey="bunny")
    staying = bunny.dynamism(lambda obs: np.full(len(obs), PICK_UP))
    assert staying == pytest.approx(beside / 2 + (beside + 0.1) / 4)
    assert bunny.dynamism() < 1 < model.dynamism() < np.log2(5)


@pytest.mark.parametrize("observation", ["state", "pixels", "index"])
def test_each_observation_tells_all_states_apart(observation):
    model = HuntingModel(size=3, observation=observation)
    assert len({obs.tobytes() for obs in model.observations}) == model.mdp.num_states == 811


@pytest.mark.parametrize(
    "options",
    [
        {"size": 1}, {"prey": "wolf"}, {"dynamism": 2}, {"bunnies": -1}, {"observation": "text"},
        {"reward_shaping": np.nan}, {"reset_every": 10}, {"resets": 200}, {"render_mode": "ansi"},
    ],
)  # fmt: skip
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ik.make_env(NAME, **options)


def test_misuse_is_explained():
    env = gym.make_vec(NAME, 2)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(np.zeros(2, int))
    env.reset()
    with pytest.raises(ValueError, match="outside"):
        env.step(np.array([0, -1]))
    with pytest.raises(ValueError, match="over time"):
        HuntingModel(bunnies=3)
