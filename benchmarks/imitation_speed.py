"""Times each method that imitation has too, side by side on one thread. Use an idle machine.

pip install stable-baselines3 scikit-learn jsonpickle tensorboard tqdm datasets
pip install --no-deps imitation seals huggingface-sb3
python benchmarks/imitation_speed.py

Both sides get the same steps, batches and layer sizes. The gradient steps that each took are
counted and stored beside the times.
"""

import io
import json
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from unittest.mock import patch

import torch
import tyro
from imitation_peers import Peer
from imitation_scores import CARTPOLE, PENDULUM, upright
from machine import describe_machine

import irlkit as ik
from irlkit.nets.optimizer import Optimizer

NUM_ENVS, REPEATS = 16, 3
PPO = ik.PPO(ik.make_env(PENDULUM, 1)).config
DQN = ik.DQNConfig(
    horizon=16, updates_per_step=1 / 8, batch_size=128, warmup_steps=1000, hidden=(128, 128),
    n_step=1, double=False,
)  # fmt: skip
ADVERSARIAL = {"ppo": PPO, "updates": 8, "update_every": 1024}
PREFERENCES = ik.PreferencesConfig(
    PPO, queries=256, first_share=0.2, pretrain_updates=16, update_every=4096, batch_size=32
)


def dagger(env, demos, config):
    # On both sides the expert is an untrained network of the learner's size.
    return ik.DAgger(env, None, config, expert=ik.PPO(env).policy)


def sqil(env, demos, config):
    return ik.SQIL(env, demos, learner=ik.DQN(env, config))


def preferences(env, demos, config):
    return ik.Preferences(env, None, config, judge=upright)


#: Each method's environment, steps, config and maker.
WORK = {
    "bc": (PENDULUM, 400, ik.BCConfig(), ik.BC),
    "dagger": (PENDULUM, 6400, ik.DAggerConfig(horizon=200), dagger),
    "sqil": (CARTPOLE, 8192, DQN, sqil),
    "gail": (PENDULUM, 8192, ik.GAILConfig(**ADVERSARIAL), ik.GAIL),
    "airl": (PENDULUM, 8192, ik.AIRLConfig(**ADVERSARIAL, ranking=None), ik.AIRL),
    "density": (PENDULUM, 4096, ik.DensityConfig(PPO), ik.Density),
    "preferences": (PENDULUM, 20_480, PREFERENCES, preferences),
}


def timed(job, optimizer):
    """The CPU seconds of a job, and the steps that optimisers of that class take in it."""
    step, counted = optimizer.step, []

    def counting(*args, **options):
        counted.append(None)
        return step(*args, **options)

    with patch.object(optimizer, "step", counting):
        start = time.process_time()
        job()
        return time.process_time() - start, len(counted)


def compare(method):
    name, steps, config, make = WORK[method]
    recording = ik.make_env(name, 10)
    demos = ik.collect_demos(ik.PPO(recording).policy.sampling(), recording, 10)
    runs = {"irlkit": [], "peer": []}
    for _ in range(REPEATS):
        env = ik.make_env(name, NUM_ENVS)
        job = partial(ik.train, make(env, demos, config), env, steps)
        runs["irlkit"].append(timed(job, Optimizer))
        sink = io.StringIO()
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(sink), redirect_stderr(sink):
            job = getattr(Peer(name, NUM_ENVS, demos, folder), method)(config, steps)
            runs["peer"].append(timed(job, torch.optim.Adam))
    seconds = {side: median(t for t, _ in timings) for side, timings in runs.items()}
    return {
        "env": name,
        "steps": steps,
        "seconds": {side: round(t, 3) for side, t in seconds.items()},
        "gradient_steps": {side: timings[-1][1] for side, timings in runs.items()},
        "ratio": round(seconds["peer"] / seconds["irlkit"], 2),
    }


def main(only: str = "", out: Path = Path("benchmarks/results/imitation_speed.json")):
    """Seconds are the median of three. Results are written only if all were measured."""
    torch.set_num_threads(1)
    methods = {}
    for method in WORK:
        if only in method:
            methods[method] = compare(method)
            print(method, methods[method], flush=True)
    if not only:
        used = {name: version(name) for name in ("stable-baselines3", "imitation")}
        result = {**describe_machine(), **used, "methods": methods}
        out.write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    tyro.cli(main)
