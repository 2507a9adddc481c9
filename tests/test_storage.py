import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import irlkit as ik
from irlkit.storage import files


@pytest.fixture(scope="module")
def saved(cartpole_demos, tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("saved"), ik.make_env("CartPole-v1", 2)
    ik.train(ik.AIRL(env, cartpole_demos), env, 300, run_dir=folder)
    ik.save(cartpole_demos, folder / "demos")
    ik.save(ik.VQVAE(ik.make_env("catcher", 1)), folder / "encoder")
    return folder


def test_a_tree_round_trips(tmp_path):
    strided = np.arange(12).reshape(3, 4).T
    record = np.array([(1, [2.0, 3.0])], [("a", "u1"), ("b", "f4", (2,))])
    tree = {"array": strided, "more": [record, np.zeros((0, 3)), torch.tensor(2.5), None, 2**100]}
    files.write(tmp_path / "file", "thing", tree)
    kind, loaded = files.read(tmp_path / "file")
    assert kind == "thing" and loaded["array"].tolist() == strided.tolist()
    assert loaded["more"][0] == record and loaded["more"][1].shape == (0, 3)
    assert loaded["more"][2:] == [torch.tensor(2.5), None, 2**100]


@pytest.mark.parametrize("name", ["policy", "reward", "encoder", "demos", "checkpoint"])
def test_damage_anywhere_is_a_clear_error(name, saved, tmp_path):
    whole = (saved / name).read_bytes()
    copies = [whole[:n] for n in (0, 5, 200, len(whole) // 2, len(whole) - 1)]
    for at in (3, whole.index(b"state"), len(whole) * 9 // 10, len(whole) - 1):
        copies.append(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    for copy in copies:
        (tmp_path / name).write_bytes(copy)
        with pytest.raises(ValueError, match=f"{name} is damaged"):
            ik.load(tmp_path / name)


def test_a_saved_file_has_the_usual_permissions(saved, tmp_path):
    (tmp_path / "plain").touch()
    assert (saved / "policy").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_pickle_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "policy").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(ValueError, match="not an irlkit file"):
        ik.load(tmp_path / "policy")
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path, monkeypatch):
    policy = ik.load(saved / "policy")
    with monkeypatch.context() as patch:
        patch.setattr(files, "VERSION", 2)
        ik.save(policy, tmp_path / "policy")
    with pytest.raises(ValueError, match=r"version 2.*Upgrade"):
        ik.load(tmp_path / "policy")


def test_a_run_records_how_it_was_made(saved):
    config = json.loads((saved / "config.json").read_text())
    assert (config["version"], config["method"], config["seed"]) == (1, "AIRL", 0)
    assert config["env"]["name"] == "CartPole-v1" and config["versions"]["irlkit"] == ik.__version__
    assert ik.read_metrics(saved)[-1]["steps"] in (300, 301)


def test_saved_things_know_their_environment():
    task = ik.load_expert("freeway").task
    assert task.name == "freeway"
    assert task.options == {"stack": 2, "sticky": 0.25, "mask": [[0, 6, 0, 80]]}


def test_wrong_paths_and_things(saved, tmp_path):
    with pytest.raises(FileNotFoundError, match="nothing"):
        ik.load(tmp_path / "nothing")
    with pytest.raises(ValueError, match=r"is a folder.*policy, reward"):
        ik.load(saved)
    with pytest.raises(TypeError, match="Cannot save a function"):
        ik.save(lambda obs: 0, tmp_path / "policy")
    with pytest.raises(IsADirectoryError):
        ik.save(ik.load(saved / "policy"), tmp_path)


SMALL = ik.AIRLConfig(ik.PPOConfig(hidden=(8,)), head=ik.HeadShape(width=8))
V1 = Path(__file__).parent / "fixtures" / "v1"


def test_files_of_format_version_1_open():
    expected = json.loads((V1 / "expected.json").read_text())
    for name, run in (("cartpole", V1 / "run"), ("pixels", V1)):
        obs = ik.load(V1 / f"{name}.demos")[0].observations[:6]
        assert ik.load(run / "policy")(obs).tolist() == expected[name]["actions"]
        rewards = ik.load(run / "reward")(obs, None, obs, np.arange(6) == 5)
        assert rewards.tolist() == pytest.approx(expected[name]["rewards"], rel=1e-3, abs=1e-3)
    assert ik.load(V1 / "encoder").encode(torch.ones(1, 1, 12, 12)).shape == (1, 4, 3, 3)


@pytest.mark.parametrize(
    "name", ["dqn", "sac", "ddpg", "state-action", "density", "tabular-policy", "tabular-reward"]
)
def test_the_other_policies_and_rewards_of_format_version_1_open(name):
    expected = json.loads((V1 / "more" / "expected.json").read_text())[name]
    found = ik.load(V1 / "more" / name)(*map(np.array, expected["given"]))
    assert found == pytest.approx(np.array(expected["gives"]), abs=1e-3)


@pytest.mark.filterwarnings("ignore:The environment did not repeat")
def test_a_run_of_format_version_1_resumes(tmp_path):
    run, env = shutil.copytree(V1 / "run", tmp_path / "run"), ik.make_env("CartPole-v1", 2)
    airl = ik.AIRL(env, ik.load(V1 / "cartpole.demos"), SMALL)
    assert ik.train(airl, env, 400, run_dir=run)[-1]["steps"] in (400, 401)
    assert [row["steps"] // 100 for row in ik.read_metrics(run)] == [3, 4]
