import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import irlkit as ik
from irlkit.cli.main import main
from irlkit.experiments.methods import METHODS, RL_METHODS


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = main([*line.split(), "--json"])
        out, err = capsys.readouterr()
        result = json.loads(out)
        assert status == ("error" in result) and "Traceback" not in err
        return result

    return run


def test_from_an_expert_to_a_report(cli):
    assert cli("expert CartPole-v1 --steps 3000 --run-dir expert")["episodes"] == 32
    recorded = cli("record CartPole-v1 --policy expert --episodes 3 --out demos")
    assert (recorded["kind"], recorded["episodes"], recorded["actions"]) == ("demos", 3, True)

    Path("run.toml").write_text(
        'method = "airl"\nsteps = 9e9\n[config]\nupdates = 1\nbatch_size = 7'
    )
    line = "train --config run.toml --env CartPole-v1 --demos demos --set updates=2"
    result = cli(f"{line} --steps 600 --retrain-steps 300 --eval-episodes 4")
    assert result["demonstrator"] == recorded["mean_return"]
    assert len(result["returns"]) == len(result["retrained"]["returns"]) == 4
    config = cli(f"inspect {result['run_dir']}")["config"]
    assert (config["updates"], config["batch_size"]) == (2, 7)

    longer = cli(f"{line} --steps 1200")
    assert longer["run_dir"] == result["run_dir"] and longer["steps"] >= 1200
    assert cli(f"inspect {result['run_dir']}/reward")["env"]["name"] == "CartPole-v1"
    assert cli(f"eval {result['run_dir']} --episodes 5")["episodes"] == 5
    assert cli("report runs --out page.html")["runs"] == 2
    assert "data:image" in Path("page.html").read_text()


def test_a_changed_file_of_demos_is_not_taken_for_the_finished_run(cli, cartpole_demos):
    line = "train bc --env CartPole-v1 --demos demos --steps 5 --eval-episodes 1 --run-dir run"
    ik.save(cartpole_demos[:1], "demos")
    assert cli(line) == cli(line)
    ik.save(cartpole_demos[1:2], "demos")
    assert "another run" in cli(line)["error"]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains(method, cli):
    env = "Pendulum-v1" if method == "ddpg" else "CartPole-v1"
    more = "" if method in RL_METHODS else "--demos demos"
    more += {"dagger": " --expert expert", "preferences": " --rankings ranks --set window=4"}.get(
        method, ""
    )
    shown = ik.PPO(ik.make_env("CartPole-v1")).policy
    ik.save(shown, "expert")
    ik.save(ik.collect_demos(shown, ik.make_env("CartPole-v1", 2), 2), "demos")
    Path("ranks").write_text("[[1, 0]]")
    cli(f"train {method} --env {env} {more} --steps 40 --eval-episodes 1 --run-dir run")
    assert (
        cli("inspect run")["method"].lower() == method
        and cli("inspect run")["latest"]["steps"] >= 40
    )


def test_the_inner_learner_and_its_settings(cli, cartpole_demos):
    ik.save(cartpole_demos, "demos")
    line = "train gail --env CartPole-v1 --demos demos --steps 40 --eval-episodes 1 --learner dqn"
    result = cli(f"{line} --set learner.gamma=0.9 --set state_only=false --retrain-steps 40")
    learner, reward = (
        ik.read_config(result["run_dir"])["learner"],
        ik.load(f"{result['run_dir']}/reward"),
    )
    assert (learner["method"], reward.gamma, reward.state_only) == ("DQN", 0.9, False)
    assert len(result["retrained"]["returns"]) == 1


def test_pixels_with_options_and_a_saved_encoder(cli):
    cli("record catcher --episodes 1 --option sticky=0 --out demos")
    fitted = cli("encoder vqvae --demos demos --steps 30 --out vq --picture vq.png")
    assert fitted["env"]["options"]["sticky"] == 0 and Path("vq.png").exists()
    line = "train gail --env catcher --demos demos --encoder vq --steps 64 --eval-episodes 1"
    assert cli(f"inspect {cli(line)['run_dir']}/reward")["encoder"] == "VQVAE"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train airl", "needs a value for env"),
        ("train irl --env catcher", "Unknown method 'irl'"),
        ("train airl --env CartPole-v1", "needs a file of demos"),
        ("train airl --env CartPole-v1 --demos gone.npz", "gone.npz"),
        ("train ppo --env catcher --demos x", "no use for demos"),
        ("train ppo --env catcher --set gama=0.9", "Did you mean 'gamma'"),
        ("train ppo --env catcher --set gamma=high", "gamma must be a number"),
        ("train ppo --env catcher --set preset=best", "no preset 'best'"),
        ("train ppo --env catcher --option sticky", "KEY=VALUE"),
        ("train bc --env catcher --learner sac", "no use for learner"),
        ("train airl --env catcher --learner bc", "Unknown learner 'bc'"),
        ("train airl --env catcher --set learner.gamma=0.9", "needs its name"),
        ("train airl --env catcher --learner dqn --set ppo.gamma=0.9", "config.learner"),
        ("train dagger --env CartPole-v1", "needs an expert"),
        ("train preferences --env catcher", "a file of rankings"),
        ("train preferences --env catcher --demos x --rankings taken", "not valid JSON"),
        ("train --config taken", "not valid TOML"),
        ("eval taken", "damaged"),
        ("record catcher --out taken", "exists already"),
        ("report .", "no run"),
    ],
)
def test_errors_name_their_cause_and_leave_nothing_behind(line, words, cli):
    Path("taken").write_text("my notes")
    assert words in cli(line)["error"]
    assert [path.read_text() for path in Path().iterdir()] == ["my notes"]


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "irlkit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sweep" in done.stdout and "tyro" in done.stderr and "torch" not in done.stderr


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs X tools")
def test_keyboard_play_is_recorded(tmp_path):
    pytest.importorskip("pygame")
    options = ["-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(["Xvfb", *options], stdout=subprocess.PIPE, text=True) as server:
        env = {**os.environ, "DISPLAY": f":{server.stdout.readline().strip()}"}
        env["SDL_VIDEODRIVER"] = "x11"
        line = "-m irlkit record catcher --human --fps 30 --option sticky=0 --out demos"
        game = subprocess.Popen(
            [sys.executable, *line.split()],
            cwd=tmp_path,
            env=env,
            stderr=subprocess.PIPE,
            text=True,
        )

        def xdotool(words):
            subprocess.run(["xdotool", *words.split()], env=env, check=True, timeout=60)

        try:
            assert any("Keys: left, right" in line for line in game.stderr)
            for key in ("Left", "Right"):
                xdotool(f"keydown {key}")
                time.sleep(1)
                xdotool(f"keyup {key}")
            xdotool("key Escape")
            assert game.wait(60) == 0
        finally:
            game.kill()
            server.terminate()
    demos = ik.load_demos(tmp_path / "demos", ik.make_env("catcher", 1))
    actions = [a for episode in demos for a in episode.actions.tolist() if a != 2]
    assert actions == sorted(actions) and min(actions.count(0), actions.count(1)) > 1
