import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import irlkit as ik

BASE = ik.Experiment("ppo", "CartPole-v1", steps=1000, eval_episodes=2)
LINUX = pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")


def test_a_file_of_grids(tmp_path):
    (tmp_path / "sweep.toml").write_text(
        'method = "airl"\nenv = "catcher"\n'
        "[grid.rates]\nseed = [0, 1]\nconfig.ppo.entropy = [0.5]\n"
        '[grid.control]\nmethod = "gail"\nenv = ["ALE/Pong-v5"]\n'
    )
    runs = ik.sweep.read_sweep(tmp_path / "sweep.toml")
    assert list(runs) == [
        "rates/seed=0,entropy=0.5",
        "rates/seed=1,entropy=0.5",
        "control/env=ALE_Pong-v5",
    ]
    assert runs["rates/seed=1,entropy=0.5"] == ik.Experiment(
        "airl", "catcher", seed=1, config={"ppo": {"entropy": 0.5}}
    )
    assert runs["control/env=ALE_Pong-v5"] == ik.Experiment("gail", "ALE/Pong-v5")
    with pytest.raises(ValueError, match="share the folder"):
        ik.sweep.grid(BASE, seed=[1, 1])
    with pytest.raises(ValueError, match="no setting 'sed'"):
        ik.sweep.grid(BASE, sed=[1])


def test_finished_runs_are_skipped_and_a_failure_spares_the_rest(tmp_path, capsys):
    runs = ik.sweep.grid(BASE, env=["Nope-v0", "CartPole-v1"])
    with pytest.raises(RuntimeError, match=r"(?s)1 of the runs failed.*Unknown environment"):
        ik.sweep.run(runs, tmp_path, workers=1)
    del runs["env=Nope-v0"]
    [result] = ik.sweep.run(runs, tmp_path).values()
    assert len(result["returns"]) == 2 and "0 of 1 runs to do" in capsys.readouterr().err


def kill_the_worker_of(folder):
    """Wait until the run has logged, and kill the process that holds its lock."""
    for _ in range(6000):
        if (folder / "metrics.jsonl").exists() and (folder / "metrics.jsonl").stat().st_size:
            break
        time.sleep(0.02)
    inode = f":{(folder / '.lock').stat().st_ino} "
    [holder] = [line for line in Path("/proc/locks").read_text().splitlines() if inode in line]
    os.kill(int(holder.split()[4]), signal.SIGKILL)


def survives_a_lost_worker(tmp_path, sweep):
    settings = 'method = "ppo"\nenv = "CartPole-v1"\nsteps = 30000\neval_episodes = 2\n'
    (tmp_path / "sweep.toml").write_text(settings)
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_the_worker_of, tmp_path / "out" / "run")
        sweep()
        killed.result()
    [experiment] = ik.sweep.read_sweep(tmp_path / "sweep.toml").values()
    ik.run_experiment(experiment, tmp_path / "unbroken")
    curves = [ik.read_metrics(tmp_path / name) for name in ("out/run", "unbroken")]
    assert [row["kl"] for row in curves[0]] == [row["kl"] for row in curves[1]]


@LINUX
def test_a_lost_local_worker_is_replaced(tmp_path):
    survives_a_lost_worker(
        tmp_path,
        lambda: ik.sweep.run(ik.sweep.read_sweep(tmp_path / "sweep.toml"), tmp_path / "out"),
    )


CLUSTER = """
import subprocess, sys, ray
cluster = ray.init("local", num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1",
                   object_store_memory=100_000_000)
line = "-m irlkit sweep sweep.toml --out out --ray " + cluster.address_info["gcs_address"]
status = subprocess.call([sys.executable, *line.split()])
ray.shutdown()
sys.exit(status)
"""


@LINUX
def test_a_lost_ray_worker_is_replaced(tmp_path):
    pytest.importorskip("ray")
    # Without this file in its home, Ray asks cloud metadata addresses where it is, even with its
    # statistics off. The last setting stops it from looking for a route out of the machine.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    quiet = {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0", "RAY_worker_niceness": "0"}
    env = {**os.environ, **quiet, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    command = [sys.executable, "-c", CLUSTER]
    survives_a_lost_worker(
        tmp_path, lambda: subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=240)
    )
