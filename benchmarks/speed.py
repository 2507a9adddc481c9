"""Times irlkit beside Stable-Baselines3 and imitation, in one run. Use an idle machine.

pip install stable-baselines3 opencv-python-headless tensorboard tqdm datasets
pip install --no-deps imitation seals huggingface-sb3
python benchmarks/speed.py
"""

import json
import os
import tempfile
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import numpy as np
import peers
import torch
import tyro
from machine import describe_machine

import irlkit as ik

THESIS = ik.PPOConfig.thesis()
SB3_DEFAULTS = replace(THESIS, horizon=2048, epochs=10, minibatch_size=64, entropy=0.0)
SAME_AIRL = replace(ik.AIRLConfig.thesis(), updates=4, update_every=1024, replay_steps=1024)
REPEATS = 3


def rate(advance, steps):
    """The median steps a second of several timings, after one that is thrown away."""
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        advance(steps)
        times.append(time.perf_counter() - start)
    return steps / sorted(times[1:])[REPEATS // 2]


def our_rate(learner, env, steps):
    """The same, read from the log of one run, since each call of ``train`` resets ``env``."""
    log = ik.train(learner, env, learner.steps + (1 + REPEATS) * steps)
    marks = np.linspace(log[-1]["steps"] - REPEATS * steps, log[-1]["steps"], 1 + REPEATS)
    times = np.interp(marks, [row["steps"] for row in log], [row["seconds"] for row in log])
    return steps / np.median(np.diff(times))


def with_threads(count, measure):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        return measure()
    finally:
        torch.set_num_threads(before)


def both_precisions(measure):
    """irlkit's rate as it runs on this machine, and with bfloat16 switched off."""
    with patch.dict(os.environ, IRLKIT_BFLOAT16="0"):
        plain = measure()
    return {"irlkit": measure(), "irlkit_float32": plain}


def ppo_pong():
    env = ik.make_env("pong", 8)
    peer = max(rate(peers.ppo_pong(THESIS, 8, forks), 1024) for forks in (False, True))
    return {"peer": peer} | both_precisions(lambda: our_rate(ik.PPO(env, THESIS), env, 4096))


def ppo_cartpole(config=THESIS, num_envs=8, steps=8192):
    env = ik.make_env("CartPole-v1", num_envs)
    advance = peers.ppo_cartpole(config, num_envs)
    peer = max(with_threads(n, lambda: rate(advance, steps)) for n in (1, torch.get_num_threads()))
    return {"peer": peer, "irlkit": our_rate(ik.PPO(env, config), env, 4 * steps)}


def ppo_cartpole_one_env():
    return ppo_cartpole(SB3_DEFAULTS, 1, 2048)


def airl_pong():
    demos = ik.collect_demos(ik.load_expert("pong"), ik.make_env("pong", 4), 4)
    env = ik.make_env("pong", 8)
    with tempfile.TemporaryDirectory() as folder:
        peer = rate(peers.airl_pong(SAME_AIRL, 8, demos, False, folder), 1024)
    same = both_precisions(lambda: our_rate(ik.AIRL(env, demos, SAME_AIRL), env, 2048))

    # The defaults, with everything that comes before the adversarial stage timed apart.
    env, start = ik.make_env("pong"), time.perf_counter()
    airl = ik.AIRL(env, demos, encoder=ik.fit_encoder(ik.VQVAE(env), demos))
    airl.plan(300_000)
    ik.train(airl, env, airl.config.ranking.pool_steps)
    before, seconds = airl.steps, time.perf_counter() - start
    steady = our_rate(airl, env, 8192)
    whole = 300_000 / (seconds + (300_000 - before) / steady)
    return {"peer": peer, **same, "defaults": steady, "defaults_with_setup": whole}


def main(only: str = "", out: Path = Path("benchmarks/results/speed.json")):
    """Rates are environment steps a second. Results are written only if all were measured."""
    rates = {}
    for work in (ppo_pong, ppo_cartpole, ppo_cartpole_one_env, airl_pong):
        if only in work.__name__:
            row = rates[work.__name__] = {name: round(value) for name, value in work().items()}
            ratios = {name: round(value / row["peer"], 2) for name, value in row.items()}
            print(work.__name__, row, ratios, flush=True)
    if not only:
        used = {name: version(name) for name in ("stable-baselines3", "imitation")}
        out.write_text(json.dumps({**describe_machine(), **used, "rates": rates}, indent=2) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
