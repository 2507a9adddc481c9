from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from toys import Match, image

import irlkit as ik
from irlkit.envs.catcher import Catcher
from irlkit.envs.frames import shrink

TRACE = Path(__file__).parents[2] / "shared" / "data" / "catcher-trace.npz"


def play(env, action, steps):
    first = env.reset(seed=0)[0]
    return first, [env.step(np.full(env.num_envs, action)) for _ in range(steps)]


@pytest.mark.skipif(not TRACE.exists(), reason="needs a recording of the real PLE")
def test_catcher_matches_a_recording_of_ple():
    trace, game = dict(np.load(TRACE)), Catcher(1, sticky=0)
    game.reset(0)
    game.fruit_x[:], game.fruit_y[:] = 40, -20

    def drop(which):
        # Only where a new fruit starts is random, so that alone is read from the recording.
        row = t if game.lives[0] == 0 or not trace["game_over"][t] else t + 1
        game.fruit_x[:], game.fruit_y[:] = trace["fruit_x"][row], 5 * (trace["fruit_y"][row] // 5)
        game.fruit_y -= 5 * (game.fruit_y >= 0)

    game._drop = drop
    for t in range(len(trace["action"]) - 1):
        _, reward, over, _, frame = game.step(trace["action"][t : t + 1])
        assert (reward[0], over[0]) == (trace["reward"][t], trace["game_over"][t])
        np.testing.assert_array_equal(frame[0], trace["frame"][t])
        assert over[0] or game.paddle_v[0] == pytest.approx(trace["paddle_v"][t])


@pytest.mark.parametrize(("fruit_x", "reward"), [(21, 0), (22, 1), (41, 1), (42, 0)])
def test_catchers_paddle_reaches_as_far_as_ples(fruit_x, reward):
    game = Catcher(1, sticky=0)
    game.reset(0)
    game.fruit_x[:], game.fruit_y[:] = fruit_x, 72
    assert game.step(np.array([2]))[1] == reward


def test_catcher_ends_after_three_misses_or_120_fruits(catcher_demos):
    env = ik.make_env("catcher", num_envs=1, sticky=0)
    [episode] = ik.collect_demos(lambda obs: np.ones(len(obs), int), env, 1, seed=1)
    assert episode.rewards[episode.rewards < 0].tolist() == [-1, -1, -6] and episode.terminated
    assert np.count_nonzero(catcher_demos[0].rewards) == 120 and not catcher_demos[0].terminated


def test_sticky_actions_repeat_a_quarter_of_the_time():
    game = Catcher(4000, sticky=0.25)
    game.reset(0)
    game.step(np.zeros(4000, int))
    assert (game.paddle_v == 0).mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(("name", "rows", "grey"), [("pong", 12, 87), ("freeway", 6, 142)])
def test_the_score_is_masked(name, rows, grey):
    tops = []
    for options in ({}, {"mask": []}):
        _, steps = play(ik.make_env(name, num_envs=1, **options), 1, 200)
        assert any(reward.any() for _, reward, *_ in steps)
        tops.append(np.array([obs[0, -1, :rows] for obs, *_ in steps[20:]]))
    assert (tops[0] == grey).all()
    assert (tops[1] != tops[1][0]).any()


def test_stacks_slide_and_start_by_repeating():
    first, steps = play(ik.make_env("freeway", num_envs=2, stack=3), 1, 2)
    assert first.shape == (2, 3, 80, 80) and (first == first[:, :1]).all()
    np.testing.assert_array_equal(steps[1][0][:, :2], steps[0][0][:, 1:])
    assert (steps[1][0][:, 2] != steps[1][0][:, 1]).any()


def test_freeway_times_out_on_its_real_last_frame():
    env = ik.make_env("freeway", num_envs=1)
    [episode] = ik.collect_demos(lambda obs: np.ones(len(obs), int), env, 1)
    assert 2040 <= len(episode) <= 2048 and not episode.terminated
    assert 19 <= episode.rewards.sum() <= 25
    before, last = episode.observations[-2:]
    assert (last[0] == before[1]).all() and (last[1] != last[0]).any()


def test_staggering_cuts_first_episodes_at_different_times(monkeypatch):
    monkeypatch.setattr("irlkit.envs.atari.STAGGER_STEPS", 40)
    env = ik.make_env("freeway", num_envs=4)
    env.reset(options={"stagger": True})
    cuts = np.array([env.step(np.zeros(4, int))[3] for _ in range(90)])
    assert cuts.sum(axis=0).tolist() == [1] * 4 and len(set(cuts.argmax(axis=0))) > 2


@pytest.mark.parametrize("name", ["pong", "freeway"])
def test_the_single_emulator_gives_the_vector_ones_frames(name, monkeypatch):
    monkeypatch.setattr("irlkit.envs.atari.MAX_NOOPS", 1)
    _, steps = play(ik.make_env(name, num_envs=1, sticky=0), 0, 40)
    single = ik.make_single_env(name, sticky=0)
    single.reset(seed=0)
    for obs, *_ in steps:
        assert np.abs(single.step(0)[0][-1].astype(int) - obs[0, -1]).max() <= 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["catcher", "pong"])
def test_single_games_pass_gymnasiums_checker(name):
    check_env(ik.make_single_env(name), skip_render_check=True)


def test_any_ale_game_and_its_modes_get_the_pixel_pipeline():
    for env in (ik.make_env("ALE/Breakout-v5", 1), ik.make_env("freeway", 1, mode=3)):
        assert env.reset()[0].shape == (1, 2, 80, 80)
    assert ik.Task.of(env).options == {
        "stack": 2,
        "sticky": 0.25,
        "mask": [[0, 6, 0, 80]],
        "mode": 3,
    }


@pytest.mark.parametrize("name", ["catcher", "freeway", "CartPole-v1", "Pendulum-v1"])
def test_the_seed_decides_the_episodes(name):
    def observe(seed):
        env = ik.make_env(name, num_envs=3, seed=seed)
        env.reset()
        return [env.step(np.zeros_like(env.action_space.sample()))[0] for _ in range(20)]

    assert np.array_equal(observe(1), observe(1)) and not np.array_equal(observe(1), observe(2))


def test_wrappers_bring_any_image_to_the_pipelines_form():
    env = Match(image(3, 100, 60), gym.spaces.Discrete(2))
    env = ik.StackFrames(ik.MaskFrames(ik.GreyFrames(env), [(0, 10, 0, 80)], fill=7), 4)
    obs, _ = env.reset(seed=0)
    assert obs.shape == (4, 80, 80) and (obs[:, :10] == 7).all() and (obs[:, 10:] == 255).all()


def test_shrinking_averages_areas():
    assert shrink(np.uint8([[0, 90, 180]] * 3), 2).tolist() == [[30, 150], [30, 150]]


def test_ple_games_keep_their_own_screens():
    pytest.importorskip("ple")
    env = ik.make_env("PLE/Catcher", num_envs=2, sticky=0, width=80, height=80)
    assert env.reset()[0].any()
    for _ in range(20):
        obs = env.step(np.array([0, 1]))[0]
    assert [int(np.argmax(frame[-1, 75] == 255)) for frame in obs] == [0, 64]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ik.make_env("frewway"), ValueError, "Unknown environment.*freeway"),
        (lambda: ik.make_env("ALE/Nope-v5"), ValueError, "Unknown environment"),
        (lambda: ik.make_env("pong", num_envs=0), ValueError, "num_envs"),
        (lambda: ik.make_env("pong", stack=0), ValueError, "stack"),
        (lambda: ik.make_env("pong", sticky=1.5), ValueError, "sticky"),
        (lambda: ik.make_env("pong", mask=[(0, 90, 0, 80)]), ValueError, "mask"),
        (lambda: ik.make_env("pong", mask=(0, 9, 0, 80)), ValueError, "mask"),
        (lambda: ik.make_env("pong", stak=4), TypeError, "no option 'stak'"),
        (lambda: ik.make_env(gym.make("CartPole-v1")), TypeError, "function"),
        (lambda: ik.make_env("pong", 1).step(np.zeros(1, int)), gym.error.ResetNeeded, "reset"),
        (lambda: play(ik.make_env("pong", 1), 6, 1), ValueError, r"Action 6 .*Discrete\(6\)"),
        (lambda: play(ik.make_env("catcher", 1), -1, 1), ValueError, "Action -1"),
        (lambda: play(ik.make_env("catcher", 1), 0.5, 1), ValueError, "Action 0.5"),
        (lambda: ik.make_single_env("catcher").step(3), ValueError, "Action 3"),
        (lambda: ik.load_expert("tennis"), ValueError, "catcher, freeway, pong"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
