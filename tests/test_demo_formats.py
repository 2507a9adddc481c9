import json
import pickle
import sys
import tracemalloc
from dataclasses import replace

import gymnasium as gym
import h5py
import minari
import numpy as np
import pyarrow as pa
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

import irlkit as ik
from irlkit.storage import memory

TASK = ik.Task(spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(2))
#: Each episode's first coordinates, its actions, and whether it terminated.
EPISODES = [([0, 1, 2], [1, 0], True), ([10, 11, 12, 13], [0, 1, 1], False)]


def states(*xs):
    return np.array([[x, 0.5] for x in xs], np.float32)


D4RL = {
    "observations": states(0, 1, 10, 11, 12),
    "next_observations": states(1, 2, 11, 12, 13),
    "actions": np.array([1, 0, 0, 1, 1]),
    "rewards": np.array([1.0, 2, 3, 4, 5]),
    "terminals": np.array([0, 1, 0, 0, 0], bool),
    "timeouts": np.array([0, 0, 0, 0, 1], bool),
}
CSV = """episode,obs_0,obs_1,action,reward,terminated
0,0,0.5,1,1,0
0,1,0.5,0,2,1
0,2,0.5,,,
1,10,0.5,0,3,0
1,11,0.5,1,4,0
1,12,0.5,1,5,0
1,13,0.5,,,
"""


def summary(demos):
    return [
        (
            e.observations[:, 0].tolist(),
            None if e.actions is None else e.actions.tolist(),
            e.terminated,
        )
        for e in demos
    ]


def without(*keys, **changes):
    return {key: x for key, x in {**D4RL, **changes}.items() if key not in keys}


def write_npz(folder, columns, save=np.savez):
    save(folder / "demos.npz", **columns)
    return folder / "demos.npz"


def write_compressed(folder, columns):
    return write_npz(folder, columns, np.savez_compressed)


def write_hdf5(folder, columns):
    with h5py.File(folder / "demos.h5", "w") as file:
        file.update(columns)
    return folder / "demos.h5"


def write_csv(folder, text):
    (folder / "demos.csv").write_bytes(text.encode())
    return folder / "demos.csv"


def write_imitation(folder):
    rows = [
        {"obs": states(*xs).tolist(), "acts": acts, "infos": ["?"] * len(acts), "terminal": True}
        for xs, acts, _ in EPISODES
    ]
    for i, row in enumerate(rows):
        table = pa.Table.from_pylist([row])
        with pa.ipc.new_stream(folder / f"{i}.arrow", table.schema) as writer:
            writer.write(table)
    state = {"_data_files": [{"filename": "0.arrow"}, {"filename": "1.arrow"}]}
    (folder / "state.json").write_text(json.dumps(state))
    return folder


@pytest.fixture
def demos():
    return ik.Demos.from_arrays(**D4RL, env=TASK)


@pytest.mark.parametrize("write", [write_npz, write_compressed, write_hdf5])
@pytest.mark.parametrize("task", [TASK, None])
def test_d4rl_layout(tmp_path, write, task):
    loaded = ik.load_demos(write(tmp_path, {**D4RL, "infos/seed": 3}), task)
    assert summary(loaded) == EPISODES
    assert loaded.returns.tolist() == [3, 12]


@pytest.mark.parametrize("task", [TASK, None])
def test_other_names_and_dtypes(tmp_path, task):
    columns = {
        "Obs": np.asfortranarray(D4RL["observations"], ">f8"),
        "NEXT_OBS": D4RL["next_observations"],
        "acts": D4RL["actions"][:, None].astype(np.float32),
        "Done": np.array([0.0, 1, 0, 0, 1]),
        "truncated": D4RL["timeouts"][:, None],
    }
    loaded = ik.load_demos(write_npz(tmp_path, columns), task)
    assert summary(loaded) == EPISODES
    assert loaded[0].actions.dtype == np.int64 and loaded.returns is None


SHORT = [([0, 1], [1], False), ([10, 11, 12], [0, 1], False)]
ENDS = ("next_observations", "terminals", "timeouts")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (without("terminals", "timeouts"), [(xs, acts, False) for xs, acts, _ in EPISODES]),
        (without("actions"), [(xs, None, ended) for xs, _, ended in EPISODES]),
        (without("next_observations"), SHORT),
        (without(*ENDS, episode_starts=[1, 0, 1, 0, 0]), SHORT),
        (without(*ENDS, episode_ids=[7, 7, 3, 3, 3]), SHORT),
        (without(*ENDS, episode_lengths=[2, 3]), SHORT),
        (without(*ENDS, step=[0, 1, 0, 1, 2]), SHORT),
        (without("next_observations", observations=states(0, 1, 2, 10, 11, 12, 13)), EPISODES),
    ],
)
def test_ways_to_mark_episodes(tmp_path, columns, expected):
    assert summary(ik.load_demos(write_npz(tmp_path, columns), TASK)) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (without(actions=[1, 0, 0, 2, 1]), r"Action 2 at row 3 is outside Discrete\(2\)"),
        (without(observations=states(0, 1, 10, np.nan, 12)), "'observations', row 3 holds NaN"),
        (without(*ENDS, "rewards", actions=[1, 0, 1]), "5 observations, 3 actions"),
        (without(rewards=[1, 2]), "5 actions, 2 rewards"),
        (without(terminals=[0, 2, 0, 0, 0]), "must be 0 or 1, but is 2 at row 1"),
        (without(terminals=np.zeros((5, 2))), "one value a row"),
        (without(episode=[0, 0, 1, 0, 0]), "Episode 0 starts again at row 3"),
        (without(episode=[0, 0, 1, 1, 1], step=[0, 1, 0, 2, 1]), "out of order at row 4"),
        (without(obs=D4RL["observations"]), "Both 'observations' and 'obs'"),
        (without("observations"), "no observations among"),
        (without(actions=np.array([{}] * 5)), "'actions' holds Python objects.*numpy.savez"),
        ({"arr_0": np.array(D4RL)}, "pickle"),
    ],
)
def test_bad_columns_are_explained(tmp_path, columns, message):
    with pytest.raises(ValueError, match=message):
        ik.load_demos(write_npz(tmp_path, columns), TASK)


def test_unmarked_ends_are_not_passed_over(tmp_path):
    path = write_npz(tmp_path, without(*ENDS, finished=D4RL["terminals"]))
    with pytest.warns(UserWarning, match=r"one episode; \['finished'\] are not read"):
        ik.load_demos(path)
    with pytest.raises(ValueError, match="time limit of 3"):
        ik.load_demos(path, replace(TASK, time_limit=3))


def test_hdf5_groups_load_in_the_order_of_their_numbers(tmp_path):
    columns = {}
    for name, (xs, acts, ended) in zip(("demo_9", "demo_10"), EPISODES, strict=True):
        group = {"obs": states(*xs), "states": np.zeros(1), "actions": acts, "terminal": ended}
        columns |= {f"data/{name}/{key}": x for key, x in group.items()}
    assert summary(ik.load_demos(write_hdf5(tmp_path, columns), TASK)) == EPISODES
    del columns["data/demo_9/obs"], columns["data/demo_9/states"]
    with pytest.raises(ValueError, match="/data/demo_9: There are no observations"):
        ik.load_demos(write_hdf5(tmp_path, columns))


@pytest.mark.parametrize("write", [write_npz, write_hdf5])
def test_dict_observations(tmp_path, write):
    space = spaces.Dict(at=TASK.observation_space, room=spaces.Discrete(3))
    columns = {"obs/room": [0, 2, 1], "obs/at": states(4, 5, 6), "actions": [1, 0]}
    [episode] = ik.load_demos(write(tmp_path, columns), replace(TASK, observation_space=space))
    assert episode.observations["room"].tolist() == [0, 2, 1]
    assert episode.observations["at"][:, 0].tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeffState trials;;\r\n;;\r\n" + CSV.upper().replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t").replace("\n", "\r\n\r\n"),
        CSV.replace(",", ", ").replace("0.5", '"0,5"'),
        "# " + CSV.replace(",,,", ",NA,NA,NA").replace(",", " "),
        CSV.replace(",,,", ""),
        CSV.replace("terminated", "terminated,note") + ",,,,,,by hand\n# the end\n",
        CSV.replace("\n0,", "\nfirst,").replace("\n1,", "\nsecond,"),
        CSV.replace("obs_0,obs_1", "state_x,state_speed"),
        CSV.replace("2,1\n0,2,0.5,,,", "2,FALSE\n0,2,0.5,,,TRUE"),
        CSV.replace("\n1,10", "\n" + CSV.split()[0] + "\n1,10"),
        "\n".join(",".join(line.split(",")[:0:-1]) for line in CSV.split()),
    ],
)
def test_csv(tmp_path, text):
    loaded = ik.load_demos(write_csv(tmp_path, text), TASK)
    assert summary(loaded) == EPISODES
    assert loaded.frames[:, 1].tolist() == [0.5] * 7 and loaded.returns.tolist() == [3, 12]


def test_csv_with_next_observations(tmp_path):
    text = "obs0,obs1,next_obs0,next_obs1,action,action_prob,done\n0,0,1,0,1,.9,0\n1,0,2,0,0,.8,1\n"
    assert summary(ik.load_demos(write_csv(tmp_path, text), TASK)) == EPISODES[:1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("11,0.5", "11,high"), "Line 6: 'obs_1' needs one plain number, not 'high'"),
        (CSV.replace("11,0.5", "11,"), "Line 6 lacks a finite number for observations"),
        (CSV.replace("11,0.5,1", "11,0.5,"), "Line 6 has no actions, but its episode goes on"),
        (CSV.replace("11,0.5", "11,0,5"), "Line 6 has 7 cells"),
        (CSV.replace("1,4,0", "1,4,1"), "Line 6 ends an episode too early"),
        (CSV.replace(",", ";").replace("0.5", "1,250"), "unclear: '1,250' in line 2"),
        (CSV.replace("1,11,", '1,"1,100",'), "decimal mark is unclear"),
        (CSV.replace("1,11,", "#DIV/0!,11,"), "Line 6 needs the number of its episode"),
        (CSV.replace("obs_1", "obs_2"), "skip a number"),
        (CSV.replace("obs_1", "obs_0"), "repeat a name"),
        (CSV[:-6], "cut short in line 8"),
        (CSV.removesuffix("1,13,0.5,,,\n"), "Line 7 ends an episode, but unlike other ends"),
        (CSV.split()[0], "no rows"),
        (CSV.split(maxsplit=1)[1], "no header"),
    ],
)
def test_bad_csv_is_explained(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        ik.load_demos(write_csv(tmp_path, text), TASK)


@pytest.mark.parametrize("old", [False, True])
def test_imitations_time_outs_load_as_truncated(tmp_path, old):
    columns = {
        "obs": states(0, 1, 2, 10, 11, 12, 13),
        "acts": D4RL["actions"],
        "infos": np.array([{}] * 5),
        "terminal": [True, True],
        "indices": [2],
    }
    path = write_compressed(tmp_path, columns) if old else write_imitation(tmp_path)
    task = replace(TASK, time_limit=3)
    assert summary(ik.load_demos(path, task)) == EPISODES
    assert summary(ik.load_demos(path).for_env(task)) == EPISODES


@pytest.mark.parametrize("form", ["hdf5", "arrow"])
@pytest.mark.parametrize("nested", [False, True])
def test_minari_export_is_lossless(tmp_path, monkeypatch, form, nested):
    images = np.random.default_rng(0).integers(0, 256, (3, 32, 40, 3), np.uint8)
    space, obs = spaces.Box(0, 255, images.shape[1:], np.uint8), images
    if nested:
        space = spaces.Dict([("view", space), ("room", spaces.Discrete(3))])
        obs = {"view": images, "room": np.array([0, 2, 1])}
    task = ik.Task(space, spaces.MultiDiscrete([2, 3]), time_limit=2)
    made = ik.Demos([ik.Episode(obs, np.array([[1, 2], [0, 1]]), None, True)], task)
    ik.export_minari(made, tmp_path / "mine-v0", data_format=form)

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    [theirs] = minari.load_dataset("mine-v0")
    np.testing.assert_equal(theirs.observations, obs)
    assert theirs.actions.tolist() == [[1, 2], [0, 1]]
    assert theirs.terminations.tolist() == [False, True]
    ours = ik.load_demos(tmp_path / "mine-v0")
    assert (ours.fingerprint(), ours.returns, ours.task) == (made.fingerprint(), None, task)


def test_minari_export_refuses_what_it_cannot_write(tmp_path, demos):
    ik.export_minari(demos, tmp_path / "mine")
    assert ik.load_demos(tmp_path / "mine").returns.tolist() == [3, 12]
    with pytest.raises(FileExistsError):
        ik.export_minari(demos, tmp_path / "mine")
    with pytest.raises(ValueError, match="needs the spaces"):
        ik.export_minari(ik.Demos.from_arrays(**D4RL), tmp_path / "other")
    with pytest.raises(ValueError, match="needs actions"):
        ik.export_minari(ik.Demos.from_arrays(**without("actions")), tmp_path / "other", TASK)
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("form", ["hdf5", "arrow"])
@pytest.mark.parametrize("noise", [0, 1])
def test_minaris_jpeg_images_are_decoded(tmp_path, form, noise):
    images = np.full((3, 32, 32), [[[40]], [[80]], [[120]]], np.uint8)
    # JPEGs of unequal length are stored another way.
    images[0, :8, :8] *= np.eye(8, dtype=np.uint8) if noise else 1
    space = spaces.Box(0, 255, (32, 32), np.uint8)
    storage = MinariStorage.new(tmp_path / "data", space, TASK.action_space, data_format=form)
    steps = {"rewards": [1, 1], "terminations": [False, True], "truncations": [False, False]}
    storage.update_episodes([EpisodeBuffer(observations=images, actions=np.ones(2, int), **steps)])
    assert ik.load_demos(tmp_path).frames[:, -1, -1].tolist() == [40, 80, 120]


def test_the_environment_that_a_minari_file_names_is_not_made(tmp_path, demos, monkeypatch):
    ik.export_minari(demos, tmp_path / "mine")
    metadata = {"total_episodes": 2, "env_spec": gym.spec("CartPole-v1").to_json()}
    (tmp_path / "mine/data/metadata.json").write_text(json.dumps(metadata))
    monkeypatch.delattr(gym, "make")
    assert summary(ik.load_demos(tmp_path / "mine")) == EPISODES


def test_a_pickle_is_refused_with_the_way_to_convert_it(tmp_path):
    (tmp_path / "demos").write_bytes(pickle.dumps(D4RL))
    with pytest.raises(ValueError, match=r"a pickle.*numpy\.savez"):
        ik.load_demos(tmp_path / "demos")


def test_a_long_csv_names_the_line_of_a_bad_cell_and_of_an_unclear_mark(tmp_path):
    rows = ["obs_0;action"] + [f"{i},5;1" for i in range(600)]
    (path := tmp_path / "long.csv").write_text("\n".join(rows) + "\n")
    assert ik.load_demos(path)[0].observations[[0, 256, 599], 0].tolist() == [0.5, 256.5, 599.5]
    for cell, problem in (("oops", "Line 401: 'obs_0'"), ("1.234", "'1.234' in line 401")):
        path.write_text("\n".join([*rows[:400], f"{cell};1", *rows[401:]]) + "\n")
        with pytest.raises(ValueError, match=problem):
            ik.load_demos(path)


def test_files_that_are_cut_short_are_refused(tmp_path, demos):
    ik.save(demos, tmp_path / "own")
    files = [(path, path) for path in (write_npz(tmp_path, D4RL), write_hdf5(tmp_path, D4RL))]
    files += [(tmp_path / "own",) * 2]
    for form, name in (("hdf5", "main_data.hdf5"), ("arrow", "1/part-0.arrow")):
        ik.export_minari(demos, tmp_path / form, data_format=form)
        files += [(tmp_path / form, tmp_path / form / "data" / x) for x in (name, "metadata.json")]
    files += [(write_imitation(tmp_path), tmp_path / "1.arrow")]
    for path, file in files:
        whole = file.read_bytes()
        for share in (0.02, 0.5, 0.9):
            file.write_bytes(whole[: int(share * len(whole))])
            with pytest.raises(ValueError, match="damaged"):
                ik.load_demos(path)
        file.write_bytes(whole)


def test_a_changed_byte_in_a_streamed_npz_is_noticed(tmp_path):
    frames = np.zeros((100, 32, 32), np.uint8)
    path = write_npz(tmp_path, {"obs": frames, "done": np.arange(100) == 98})
    data = bytearray(path.read_bytes())
    data[5000] = 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        ik.load_demos(path)


def test_a_missing_package_names_the_install_command(tmp_path, monkeypatch):
    path = write_hdf5(tmp_path, D4RL)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match=r'formats.*h5py.*pip install "h5py>='):
        ik.load_demos(path)


def test_a_file_past_the_limits_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("observations", (10**10, 2), np.float32, chunks=True)
    with pytest.raises(ValueError, match="10,000,000,000 rows in 'observations', and the limit"):
        ik.load_demos(tmp_path / "huge.h5")


@pytest.mark.parametrize("write", [write_npz, write_compressed, write_hdf5])
def test_images_stream_from_their_file(tmp_path, monkeypatch, write):
    frames = np.broadcast_to(np.arange(201, dtype=np.uint8)[:, None, None], (201, 128, 128))
    path = write(tmp_path, {"obs": frames[:-1], "next_obs": frames[1:]})
    monkeypatch.setattr("irlkit.data.rows.CHUNK_BYTES", 2**16)
    monkeypatch.setattr(memory, "MAX_BYTES_IN_MEMORY", 0)
    ik.load_demos(path)  # Imports would count as memory.
    tracemalloc.start()
    loaded = ik.load_demos(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frames.size / 3
    assert len(loaded) == 1 and np.array_equal(loaded.frames, frames)
