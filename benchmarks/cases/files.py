"""Reading and writing files. A peer reads every episode into arrays, as irlkit does."""

import os
import tempfile
from functools import partial
from pathlib import Path

import h5py
import minari
import numpy as np
import stable_baselines3 as sb3
from imitation.data import serialize

import irlkit as ik
from cases import IMITATION, SB3, Case, inputs, peers
from cases.inputs import DISCRETE, GAME


def new_path(name):
    return Path(tempfile.mkdtemp(dir=".")).resolve() / name


def columns(played):
    steps = played.transitions()
    return {
        "observations": steps.obs(), "next_observations": steps.next_obs(),
        "actions": steps.actions, "terminals": steps.terminated, "timeouts": steps.truncated,
    }  # fmt: skip


def write_npz(played, path):
    np.savez(path, **columns(played))


def write_hdf5(played, path):
    with h5py.File(path, "w") as file:
        file.update(columns(played))


def write_csv(played, path):
    header = "obs_0,obs_1,next_obs_0,next_obs_1,action,terminated,truncated"
    np.savetxt(path, np.column_stack([*columns(played).values()]), "%.9g", ",", header=header)


def write_imitation(played, path):
    serialize.save(path, inputs.trajectories(played))


def read_imitation(path, task):
    return [(e.obs, e.acts, e.rews) for e in serialize.load(path)]


def read_minari(path, task):
    os.environ["MINARI_DATASETS_PATH"] = str(path.parent)
    return list(minari.load_dataset(path.name).iterate_episodes())


def reading(name, file, write, read=ik.load_demos):
    def maker(episodes):
        path = Path(f"{Path(name).name}-{episodes}", file).resolve()
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            write(inputs.demos(name, episodes), path)
        return partial(read, path, inputs.demos(name).task)

    return maker


def writing(name, write):
    return lambda episodes: partial(write, inputs.demos(name, episodes), new_path("data-v0"))


def saving(make, save=ik.save):
    return lambda _: partial(save, make(), new_path("saved.zip"))


def loading(make, save=ik.save, load=ik.load):
    def maker(_):
        save(make(), path := new_path("saved.zip"))
        return partial(load, path)

    return maker


def cases():
    arrow, dataset = ("arrow", write_imitation), ("data-v0", ik.export_minari)
    for what, name, size in (("vectors", DISCRETE, 100), ("frames", GAME, 4)):
        for label, (file, write), peer, peer_name in (
            ("irlkit's", ("demos", ik.save), (*arrow, read_imitation), IMITATION),
            ("imitation's", arrow, (*arrow, read_imitation), IMITATION),
            ("Minari", dataset, (*dataset, read_minari), "Minari"),
            (".npz", ("demos.npz", write_npz), None, ""),
            ("HDF5", ("demos.h5", write_hdf5), None, ""),
            *[("CSV", ("demos.csv", write_csv), None, "")] * (name == DISCRETE),
        ):
            sides = reading(name, file, write), peer and reading(name, *peer)
            yield Case(f"load {label} demos, {what}", size, "episodes", *sides, peer_name)
        sides = writing(name, ik.save), writing(name, write_imitation)
        yield Case(f"save demos, {what}", size, "episodes", *sides, IMITATION)
        yield Case(f"export_minari, {what}", size, "episodes", writing(name, ik.export_minari))

    def policy():
        return ik.PPO(inputs.demos(GAME).task, ik.PPOConfig.thesis()).policy

    def peer_policy():
        return sb3.PPO("CnnPolicy", peers.atari(GAME, 1), n_steps=64)

    def reward():
        return inputs.reward(GAME, inputs.vqvae())

    peer = (peer_policy, sb3.PPO.save)
    yield Case("save a policy", 1, "", saving(policy), saving(*peer), SB3)
    yield Case("load a policy", 1, "", loading(policy), loading(*peer, sb3.PPO.load), SB3)
    yield Case("save a reward", 1, "", saving(reward))
    yield Case("load a reward", 1, "", loading(reward))
