import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import irlkit as ik
from irlkit.data.episode import MAX_STEPS
from irlkit.storage import memory

LINE = ik.Task(spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2))


def image_task(*shape, dtype=np.uint8, high=255, **options):
    return ik.Task(spaces.Box(0, high, shape, dtype), spaces.Discrete(2), options=options)


def game(name="pong", **options):
    options = {"stack": 2, "mask": [[0, 12, 0, 80]], **options}
    space = spaces.Box(0, 255, (options["stack"], 80, 80), np.uint8)
    return ik.Task(space, spaces.Discrete(6), name, options, arcade=True)


def flat(values, *shape):
    """Images that each hold one value."""
    return np.multiply.outer(np.array(values), np.ones(shape)).astype(np.uint8)


def corners(episode):
    return episode.observations[..., -1, -1].tolist()


@pytest.fixture
def counting():
    starts = {0: 2, 10: 1, 20: 3}
    episodes = [
        ik.Episode(np.arange(s, s + n + 1)[:, None], np.ones(n), np.full(n, 0.5), s == 10)
        for s, n in starts.items()
    ]
    return ik.Demos(episodes, LINE)


def test_slices_are_demos(counting):
    assert [len(e) for e in counting[1:]] == [1, 3]
    assert [e.observations[0, 0] for e in counting[::-2]] == [20, 0]
    assert counting[1:].returns.tolist() == [0.5, 1.5]
    assert counting[-2].terminated
    assert len(counting[2:1]) == 0
    with pytest.raises(IndexError):
        counting[3]


def test_no_transition_spans_two_episodes(counting):
    steps = counting.transitions()
    assert steps.obs().ravel().tolist() == [0, 1, 10, 20, 21, 22]
    assert steps.next_obs().ravel().tolist() == [1, 2, 11, 21, 22, 23]
    assert np.flatnonzero(steps.terminated).tolist() == [2]
    assert np.flatnonzero(steps.truncated).tolist() == [1, 5]


@given(
    lengths=st.lists(st.integers(1, 5), min_size=1, max_size=4),
    stack=st.sampled_from([1, 2, 4]),
    sliding=st.booleans(),
    seed=st.integers(0, 99),
)
def test_episodes_survive_packing_and_saving(tmp_path_factory, lengths, stack, sliding, seed):
    rng, task, episodes = np.random.default_rng(seed), image_task(stack, 6, 7), []
    for n in lengths:
        frames = rng.integers(0, 256, ((n + 1) * stack, 6, 7), np.uint8)
        index = np.arange(n + 1)[:, None] * (1 if sliding else stack) + np.arange(stack)
        episodes.append(ik.Episode(frames[index], rng.integers(2, size=n), rng.random(n), n > 2))
    path = tmp_path_factory.getbasetemp() / "round-trip"
    ik.save(ik.Demos(episodes, task), path)
    for before, after in zip(episodes, ik.load_demos(path, task), strict=True):
        np.testing.assert_equal(vars(after), vars(before))


def test_a_frame_is_stored_once():
    stacks = flat([[1, 1], [1, 2], [2, 3], [3, 4]], 6, 6)
    assert ik.Demos([ik.Episode(stacks)], image_task(2, 6, 6)).frames[:, 0, 0].tolist() == [
        1, 1, 2, 3, 4,
    ]  # fmt: skip


def test_stacks_that_jump_between_chunks_are_kept_whole(monkeypatch):
    monkeypatch.setattr("irlkit.data.rows.CHUNK_BYTES", 2 * 72)
    values = [[1, 1], [1, 2], [7, 8], [8, 9]]
    assert corners(ik.Demos([ik.Episode(flat(values, 6, 6))], image_task(2, 6, 6))[0]) == values


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3],
        [[1], [2], [3]],
        [[0, 1], [1, 2], [2, 3]],
        [[1, 1, 1], [1, 1, 2], [1, 2, 3]],
        [[0, 0, 0, 1], [0, 0, 1, 2], [0, 1, 2, 3]],
    ],
)
@pytest.mark.parametrize("last", [False, True])
def test_any_stack_depth_becomes_the_environments(values, last):
    frames = flat(values, 80, 80)
    frames = np.moveaxis(frames, 1, -1) if last and frames.ndim == 4 else frames
    assert corners(ik.Demos([ik.Episode(frames)], game())[0]) == [[1, 1], [1, 2], [2, 3]]


def test_stacks_with_gaps_cannot_change_depth():
    with pytest.raises(ValueError, match="Episode 0: Its stacks of 4 are not consecutive"):
        ik.Demos([ik.Episode(flat([[1, 2, 3, 4], [5, 6, 7, 8]], 80, 80))], game())


@pytest.mark.parametrize("colour", [False, True])
def test_raw_ale_screens_equal_the_environments_frames(colour):
    env = ik.make_single_env("pong")
    ale = env.unwrapped.ale
    expected = env.reset(seed=1)[0]
    screen = ale.getScreenRGB() if colour else ale.getScreenGrayscale()
    assert screen.shape[:2] == (210, 160)
    got = ik.Demos.from_arrays(np.stack([screen, screen]), [0], env=env)[0].observations[0]
    assert np.array_equal(got, expected)
    assert (got[:, :12] == 87).all()


def test_demos_get_the_environments_mask():
    unmasked = ik.Demos([ik.Episode(flat([5, 6], 80, 80))], game(mask=[]))
    masked = unmasked.for_env(game())
    assert masked[0].observations[1, 1, 11:13, 0].tolist() == [87, 6]
    assert unmasked[0].observations[1, 1, 11:13, 0].tolist() == [6, 6]
    assert masked.for_env(game()) is masked
    with pytest.warns(UserWarning, match="hides pixels that the environment shows"):
        masked.for_env(game(mask=[]))


def test_the_end_of_a_timed_game_is_a_time_out():
    made = ik.Demos.from_arrays(flat([5, 6], 80, 80), terminated=True, env=game("freeway"))
    assert not made[0].terminated


RGB = np.arange(2 * 16 * 17 * 3).reshape(2, 16, 17, 3).astype(np.uint8)


@pytest.mark.parametrize(
    "images", [RGB, RGB.transpose(0, 3, 1, 2), RGB / 255, RGB.astype(np.float32), RGB.astype(int)]
)
def test_image_layouts_and_scales(images):
    episodes = [ik.Episode(images)]
    last = ik.Demos(episodes, image_task(16, 17, 3)).frames
    assert last.dtype == np.uint8 and np.array_equal(last, RGB)
    first = ik.Demos(episodes, image_task(3, 16, 17, dtype=np.float32, high=1)).frames
    np.testing.assert_allclose(first, RGB.transpose(0, 3, 1, 2) / 255, atol=1e-6)


def test_a_dark_episode_takes_the_scale_of_the_others():
    episodes = [ik.Episode(flat(values, 6, 6).astype(float)) for values in ([0, 1], [2, 200])]
    assert ik.Demos(episodes, image_task(6, 6)).frames[:, 0, 0].tolist() == [0, 1, 2, 200]


@pytest.mark.parametrize(
    ("episode", "task", "message"),
    [
        (ik.Episode(RGB / 127.5 - 1), image_task(16, 17, 3), "run from -1 to 1"),
        (ik.Episode(RGB), image_task(16, 16, 3), r"shape \(16, 16, 3\).*got \(16, 17, 3\)"),
        (ik.Episode(RGB), image_task(16, 17, 3, dtype=np.float32, high=2), "Scale them"),
        (ik.Episode(flat([1, 2], 84, 84)), game(), "Raw 210×160"),
        (ik.Episode(np.zeros((1, 1))), LINE, "no steps"),
        (ik.Episode(np.zeros((3, 1)), np.zeros(3)), LINE, "3 observations need 2 actions, not 3"),
        (ik.Episode(np.zeros((2, 1)), np.array([0.5])), LINE, "Action 0.5 at row 0"),
        (ik.Episode(np.array([[0], [np.nan]])), None, "Observation 1 holds NaN"),
        (ik.Episode(np.array(["a", "b"])), None, "must be numbers"),
        (
            ik.Episode(np.array([0, 4])),
            ik.Task(spaces.Discrete(4), spaces.Discrete(2)),
            r"Observation 1 holds 4, outside Discrete\(4\)",
        ),
    ],
)
def test_bad_episodes_are_explained(episode, task, message):
    with pytest.raises(ValueError, match=message):
        ik.Demos([episode], task)


def test_demos_for_other_spaces_are_refused(counting):
    with pytest.raises(ValueError, match="was made for observations"):
        counting.for_env(gym.make("CartPole-v1"))


def test_from_arrays_takes_rows_or_lists_of_episodes():
    rows = ik.Demos.from_arrays(
        [[0], [1], [5]], [[1.0], [0.0], [1.0]], next_obs=[[1], [2], [6]], dones=[0, 1, 0], env=LINE
    )
    lists = ik.Demos.from_arrays(
        [[[0], [1], [2]], [[5], [6]]], [[1, 0], [1]], terminated=[True, False], env=LINE
    )
    for made in (rows, lists):
        assert made.frames.ravel().tolist() == [0, 1, 2, 5, 6]
        assert [(e.actions.tolist(), e.terminated) for e in made] == [([1, 0], True), ([1], False)]
    with pytest.raises(TypeError, match="no argument 'finished'"):
        ik.Demos.from_arrays(np.zeros((2, 1)), finished=[True])


def test_whole_box_actions_keep_their_values_without_an_environment():
    task = ik.Task(LINE.observation_space, spaces.Box(-2, 2, (1,)))
    made = ik.Demos.from_arrays(np.zeros((3, 1)), np.array([[-2.0], [2.0]])).for_env(task)
    assert made[0].actions.tolist() == [[-2], [2]] and made[0].actions.dtype == np.float32


def test_large_sets_are_memory_mapped(monkeypatch):
    monkeypatch.setattr(memory, "MAX_BYTES_IN_MEMORY", 100)
    made = ik.Demos([ik.Episode(flat([1, 2, 3], 6, 6))], image_task(6, 6))
    assert isinstance(made.frames.base, np.memmap)
    assert corners(made[0]) == [1, 2, 3]


def test_sets_past_the_limits_are_refused_unread():
    with pytest.raises(ValueError, match="20,000,001 steps, and the limit is 20,000,000"):
        ik.Demos([ik.Episode(np.broadcast_to(0.0, (MAX_STEPS + 2, 1)))])
    with pytest.raises(ValueError, match="free space"):
        ik.Demos([ik.Episode(np.broadcast_to(np.uint8(0), (10**7, 10**4, 10**4)))])
