import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from filelock import FileLock
from toys import Counter

import irlkit as ik
from irlkit.storage import files


def outcome(folder):
    """Everything in a run's results that is not a time."""
    results = [(folder / name) for name in ("policy", "reward")]
    metrics = [{**row, "seconds": 0} for row in ik.read_metrics(folder)]
    return [files.fingerprint(files.read(path)) for path in results if path.exists()], metrics


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Crashing(gym.vector.VectorWrapper):
    def __init__(self, env, after, crash):
        super().__init__(env)
        self.after, self.crash = after, crash

    def step(self, actions):
        self.after -= 1
        if self.after == 0:
            self.crash()
        return self.env.step(actions)


def power_cut():
    raise SystemExit


@pytest.mark.filterwarnings("ignore:The demonstrations stop")
@pytest.mark.parametrize("name", ["CartPole-v1", "catcher", "freeway"])
def test_a_broken_run_ends_as_an_unbroken_one(name, tmp_path, monkeypatch):
    monkeypatch.setattr("irlkit.loop.actor.RESTART_EVERY", 300)
    monkeypatch.setattr("irlkit.envs.atari.STAGGER_STEPS", 50)
    source = ik.make_env(name, 1)
    obs = [source.reset()[0][0], *(source.step(np.array([t % 2]))[0][0] for t in range(15))]
    demos = ik.Demos([ik.Episode(np.array(obs), np.arange(15) % 2)], source)
    config = ik.AIRLConfig(
        ik.PPOConfig(horizon=32), updates=1, batch_size=8, ranking=ik.RankingConfig(length=4)
    )

    def run(folder, crash_after=-1):
        env = Crashing(ik.make_env(name, 2), crash_after, power_cut)
        encoder = ik.Downsample(env) if name == "freeway" else None
        airl = ik.AIRL(env, demos, config, encoder)
        ik.train(airl, env, 600, run_dir=folder, checkpoint_seconds=0)

    run(tmp_path / "whole")
    # Inside the warm-up, and inside the adversarial stage.
    for crash_after in (50, 200):
        with pytest.raises(SystemExit):
            run(tmp_path / "broken", crash_after)
    run(tmp_path / "broken")
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")


# Forks once for each attempt, so that 20 kills do not cost 20 imports of torch.
KILLER = """
import os, random, signal, sys, time
import irlkit as ik

def run(folder):
    env = ik.make_env("CartPole-v1", 4)
    ik.train(ik.AIRL(env, demos), env, 20_000, run_dir=folder, checkpoint_seconds=0)

demos, delays = ik.load(sys.argv[1]), random.Random(0)
start = time.process_time()
run("whole")
share = (time.process_time() - start) / 30
for _ in range(20):
    if not (child := os.fork()):
        signal.signal(signal.SIGPROF, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        signal.setitimer(signal.ITIMER_PROF, delays.uniform(0.5, 3) * share)
        run("broken")
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
run("broken")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_twenty_kills_lose_nothing(cartpole_demos, tmp_path):
    ik.save(cartpole_demos, tmp_path / "demos")
    done = subprocess.run(
        [sys.executable, "-c", KILLER, "demos"], cwd=tmp_path, capture_output=True, text=True,
        env={**os.environ, "OMP_NUM_THREADS": "1"}, check=True,
    )  # fmt: skip
    assert done.stdout.split() == ["-9"] * 20 and "Resuming" in done.stderr
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")
    assert contents(tmp_path / "broken").keys() == contents(tmp_path / "whole").keys()


def train(folder, steps=3000, env=None, seed=0, **options):
    env = env or ik.make_env("CartPole-v1", 4)
    ppo = ik.PPO(env, seed=seed)
    ik.train(ppo, env, steps, run_dir=folder, **options)
    return ppo


def test_ctrl_c_saves_the_update_in_hand(tmp_path):
    env = Crashing(ik.make_env("CartPole-v1", 4), 200, lambda: signal.raise_signal(signal.SIGINT))
    # A shell starts a background job with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", env=env)
    assert 800 < files.read(tmp_path / "broken" / "checkpoint")[1]["steps"] <= 1024
    train(tmp_path / "broken"), train(tmp_path / "whole")
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    def fill_up():
        def half_write(blobs, path, metadata):
            Path(path).write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr("safetensors.numpy.save_file", half_write)

    env = Crashing(ik.make_env("CartPole-v1", 4), 300, fill_up)
    with pytest.raises(OSError, match="No space"):
        train(tmp_path / "broken", env=env, checkpoint_seconds=0)
    monkeypatch.undo()
    train(tmp_path / "broken"), train(tmp_path / "whole")
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")


@pytest.mark.parametrize(("bad", "cause"), [(np.nan, "A reward is NaN"), (1e30, "The loss is")])
def test_a_nan_stops_the_run_and_keeps_the_checkpoint(bad, cause, tmp_path):
    def run(steps, reward):
        env = gym.wrappers.vector.TransformReward(ik.make_env("CartPole-v1", 4), reward)
        ik.train(ik.PPO(env, ik.PPOConfig(scale_rewards=False)), env, steps, run_dir=tmp_path)

    run(500, lambda r: r)
    before = contents(tmp_path)
    with pytest.raises(FloatingPointError, match=f"Stopped after 50. steps. {cause}"):
        run(1000, lambda r: r * bad)
    assert contents(tmp_path) == before


def test_an_environment_that_cannot_be_replayed_resumes_with_a_warning(tmp_path):
    class Noisy(Counter):
        def observe(self):
            return np.float32([time.time_ns() % 9973, self.t])

    train(tmp_path, 300, ik.make_env(Noisy, 2))
    with pytest.warns(UserWarning, match="did not repeat"):
        assert train(tmp_path, 600, ik.make_env(Noisy, 2)).steps >= 600


def test_a_finished_run_is_loaded_and_not_repeated(tmp_path):
    first = train(tmp_path, 500)
    before = contents(tmp_path)
    again = train(tmp_path, 500)
    assert files.fingerprint(again.state_dict()) == files.fingerprint(first.state_dict())
    assert contents(tmp_path)["checkpoint"] == before["checkpoint"]


def test_another_run_and_a_live_run_are_refused_and_untouched(tmp_path, cartpole_demos):
    train(tmp_path, 300)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="another run: its seed is 0, not 1"):
        train(tmp_path, seed=1)
    env = ik.make_env("CartPole-v1", 4)
    with pytest.raises(ValueError, match="its method is 'PPO', not 'BC'"):
        ik.train(ik.BC(env, cartpole_demos), env, 10, run_dir=tmp_path)
    with FileLock(tmp_path / ".lock"), pytest.raises(RuntimeError, match="live run"):
        train(tmp_path)
    assert contents(tmp_path) == before


def test_other_demonstrations_and_strangers_files_are_refused(tmp_path, cartpole_demos):
    env = ik.make_env("CartPole-v1", 4)
    ik.train(ik.BC(env, cartpole_demos[:2]), env, 10, run_dir=tmp_path)
    with pytest.raises(ValueError, match="its demos is"):
        ik.train(ik.BC(env, cartpole_demos[2:4]), env, 20, run_dir=tmp_path)
    (tmp_path / "config.json").unlink()
    with pytest.raises(ValueError, match="already holds"):
        train(tmp_path)


def test_tensorboard_gets_the_metrics(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(tmp_path, tensorboard=True)
    logged = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("return")
    rows = ik.read_metrics(tmp_path)
    assert [event.value for event in logged] == pytest.approx([row["return"] for row in rows])
