"""Times each deep RL method beside Stable-Baselines3's on the same work, on one thread each.

pip install stable-baselines3 sb3-contrib
python benchmarks/rl_speed.py
"""

import json
import os
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import numpy as np
import stable_baselines3 as sb3
import torch
import tyro
from machine import describe_machine
from sb3_contrib import TRPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise

import irlkit as ik

REPEATS = 5
WARMUP = 100
ONE_STEP = {"horizon": 1, "updates_per_step": 1.0, "batch_size": 256, "n_step": 1}
#: The environment, the sizes that are Stable-Baselines3's defaults, and the steps in a timing with
#: those (on one environment) and with irlkit's defaults (on 16).
WORK = {
    "DQN": (
        "CartPole-v1",
        {"horizon": 4, "updates_per_step": 0.25, "batch_size": 32, "n_step": 1, "double": False,
         "hidden": (64, 64)},
        (3000, 4096),
    ),
    "SAC": ("Pendulum-v1", ONE_STEP | {"hidden": (256, 256)}, (80, 384)),
    "DDPG": ("Pendulum-v1", ONE_STEP | {"hidden": (400, 300)}, (100, 768)),
    "A2C": ("CartPole-v1", {"horizon": 5}, (2000, 16384)),
    "TRPO": (
        "CartPole-v1",
        {"horizon": 2048, "cg_steps": 15, "fisher_steps": 2048, "value_epochs": 10,
         "minibatch_size": 128},
        (4096, 12288),
    ),
}  # fmt: skip


def peer(method, env, c):
    """Stable-Baselines3's learner, with the sizes and the update counts of an irlkit config."""
    shared = {"policy_kwargs": {"net_arch": list(c.hidden)}, "seed": 0, "device": "cpu"}
    if method == "A2C":
        return sb3.A2C("MlpPolicy", env, n_steps=c.horizon, **shared)
    if method == "TRPO":
        return TRPO(
            "MlpPolicy", env, n_steps=c.horizon, batch_size=c.minibatch_size,
            cg_max_steps=c.cg_steps, n_critic_updates=c.value_epochs,
            sub_sampling_factor=c.horizon * env.num_envs // c.fisher_steps, **shared,
        )  # fmt: skip
    if method == "DQN":
        shared |= {"exploration_fraction": c.exploration, "exploration_final_eps": c.epsilon}
    if method == "DDPG":
        shared["action_noise"] = NormalActionNoise(np.zeros(1), np.full(1, c.noise))
    return getattr(sb3, method)(
        "MlpPolicy", env, train_freq=c.horizon, batch_size=c.batch_size, n_steps=c.n_step,
        gradient_steps=round(c.horizon * env.num_envs * c.updates_per_step),
        learning_starts=WARMUP, **shared,
    )  # fmt: skip


def race(method, name, sizes, num_envs, steps):
    """Environment steps in a second of CPU time: medians of timings that take turns."""
    kind, env = getattr(ik, method), ik.make_env(name, num_envs)
    config = replace(kind(env).config, **sizes)
    if off_policy := hasattr(config, "warmup_steps"):
        config = replace(config, warmup_steps=WARMUP)
    ours, theirs = kind(env, config), peer(method, make_vec_env(name, num_envs, seed=0), config)

    def advance_ours(count):
        before = ours.steps
        ik.train(ours, env, before + count)
        return ours.steps - before

    def advance_in_float32(count):
        with patch.dict(os.environ, IRLKIT_BFLOAT16="0"):
            return advance_ours(count)

    def advance_theirs(count):
        before = theirs.num_timesteps
        return theirs.learn(count, reset_num_timesteps=False).num_timesteps - before

    sides = {"peer": advance_theirs, "irlkit": advance_ours}
    if off_policy:
        sides["irlkit_float32"] = advance_in_float32
    rates = {side: [] for side in sides}
    for advance in (advance_theirs, advance_ours):
        advance(WARMUP + steps // 4)
    for _ in range(REPEATS):
        for side, advance in sides.items():
            start = time.process_time()
            rates[side].append(advance(steps) / (time.process_time() - start))
    return {side: round(np.median(values)) for side, values in rates.items()}


def main(only: str = "", out: Path = Path("benchmarks/results/rl_speed.json")):
    """Results are written only if all were measured."""
    torch.set_num_threads(1)
    rows = []
    for method, (name, sizes, steps) in WORK.items():
        settings = [("peer's defaults", sizes, 1), ("irlkit's defaults", {}, 16)]
        for (label, changes, num_envs), count in zip(settings, steps, strict=True):
            if only in f"{method} {label}":
                rates = race(method, name, changes, num_envs, count)
                work = {"method": method, "env": name, "sizes": label, "num_envs": num_envs}
                rows.append(work | rates | {"ratio": round(rates["irlkit"] / rates["peer"], 2)})
                print(rows[-1], flush=True)
    if not only:
        used = {name: version(name) for name in ("stable-baselines3", "sb3-contrib")}
        out.write_text(json.dumps({**describe_machine(), **used, "rates": rows}, indent=2) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
