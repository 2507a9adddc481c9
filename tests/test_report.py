import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape

import gymnasium as gym
import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from PIL import Image

import irlkit as ik
from irlkit import report

ODD = "_<b id=x>$\\nope$ & co"
PLAIN_AIRL = ik.AIRLConfig(ranking=None, updates=1, batch_size=8)


def rows(*points):
    return [{"steps": steps, "return": value} for steps, value in points]


def first_pixel(obs, *_):
    return obs.reshape(len(obs), -1)[:, 0]


def labels(owner):
    return [text.get_text() for text in owner.get_texts()]


class Halving:
    def encode(self, x):
        return x.flatten(1) / 2

    def decode(self, z):
        return z.view(-1, 1, 8, 8)


class Mean(torch.nn.Module):
    def encode(self, x):
        return x.mean(dim=2).flatten(1)


@pytest.fixture(scope="module")
def fading():
    """Frames of one grey each: 0, 50, …, 250."""
    obs = np.arange(0, 251, 50, dtype=np.uint8)[:, None, None].repeat(8, 1)
    return ik.Episode(obs.repeat(8, 2), rewards=np.array([0, 0, 0, -1, 0]))


@pytest.fixture(scope="module")
def short_demos(catcher_demos):
    whole = catcher_demos[0]
    return ik.Demos([ik.Episode(whole.observations[:201], whole.actions[:200])], catcher_demos.task)


@pytest.fixture(scope="module")
def encoder(short_demos):
    return ik.fit_encoder(ik.VQVAE(short_demos.task), short_demos, steps=5)


@pytest.fixture(scope="module")
def run(tmp_path_factory, short_demos, encoder):
    folder, env = tmp_path_factory.mktemp("runs") / ODD, ik.make_env("catcher", num_envs=4)
    ik.train(ik.AIRL(env, short_demos, PLAIN_AIRL, encoder), env, 1024, run_dir=folder)
    return folder


@pytest.fixture(scope="module")
def page(run, tmp_path_factory):
    return report.write_report(run, tmp_path_factory.mktemp("page") / "report.html", steps=40)


def variant(run, folder, final=0.0, env=(), policy=False, **changes):
    """A folder with ``run``'s config, changed, and one row of metrics."""
    folder.mkdir(parents=True)
    config = ik.read_config(run) | changes
    config["env"].update(env)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "metrics.jsonl").write_text(json.dumps(rows((10, final))[0]) + "\n")
    if policy:
        shutil.copy(run / "policy", folder)
    return folder


def written(runs, tmp_path, **options):
    return report.write_report(runs, tmp_path / "report.html", steps=8, **options).read_text(
        "utf-8"
    )


def pictures(html):
    return re.findall(r'<img src="data:[^"]+" alt="([^"]+)"', html)


def results(html):
    table = html.split("</table>")[0]
    return [re.findall("<td>(.*?)</td>", row) for row in table.split("<tr>")[2:]]


def test_seeds_become_a_mean_and_a_band():
    seeds = [rows((0, 0), (10, 10), (20, 20)), rows((0, 2), (5, np.nan), (20, 42), (30, 0))]
    [ax] = report.plot_curves({"a": seeds}, baselines={"expert": 7}).axes
    beyond, mean, baseline = ax.lines
    assert mean.get_xydata().tolist() == [[0, 1], [10, 16], [20, 31]]
    assert beyond.get_xydata()[-1].tolist() == [30, 0]
    assert list(baseline.get_ydata()) == [7, 7]
    corners = set(map(tuple, ax.collections[0].get_paths()[0].vertices))
    assert corners == {(0, 0), (10, 10), (20, 20), (0, 2), (10, 22), (20, 42)}
    assert labels(ax.get_legend()) == ["a", "expert"]


def test_labels_stay_text(run, tmp_path):
    # Parsed as mathematics, the unknown command would fail when the figure is drawn.
    figure = report.plot_curves(run, tmp_path / "new" / "curve.png", metric="entropy")
    assert labels(figure.axes[0].get_legend()) == [ODD]
    assert Image.open(tmp_path / "new" / "curve.png").format == "PNG"


def test_curves_draw_into_given_axes():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert report.plot_curves(rows((1, 2), (3, 4)), ax=right) is figure
    assert (len(left.lines), right.lines[0].get_xydata().tolist()) == (0, [[1, 2], [3, 4]])


def test_an_unknown_metric_lists_the_known():
    with pytest.raises(ValueError, match=r"'loss'.*\['return', 'steps'\]"):
        report.plot_curves(rows((1, 2)), metric="loss")


def test_reconstructions_of_a_users_encoder(fading):
    axes = report.plot_reconstructions(Halving(), fading, count=1).axes
    assert [ax.get_ylabel() for ax in axes] == ["original", "reconstruction", "difference"]
    assert [ax.images[0].get_array().max() for ax in axes] == pytest.approx([100, 50, 50 / 255])
    with pytest.raises(TypeError, match="Mean has none"):
        report.plot_reconstructions(Mean(), fading)


def test_reconstructions_show_code_maps(encoder, short_demos):
    code = report.plot_reconstructions(encoder, short_demos, count=1).axes[-1]
    assert (code.get_ylabel(), code.images[0].get_array().shape[:2]) == ("code", (20, 20))


def test_saliency_runs_from_the_highest_reward_to_the_lowest(fading):
    axes = report.plot_saliency(first_pixel, fading, count=3).axes
    assert [ax.get_title() for ax in axes[:3]] == ["reward 200", "reward 100", "reward 0"]
    assert [ax.images[0].get_array()[0, 0] for ax in axes[3:]] == [100, 0, 100]


def test_saliency_of_vectors_is_ranked():
    episode = ik.Episode(np.array([[0.0, 0], [1, 1], [2, 2], [0, 0]]))
    [ax] = report.plot_saliency(lambda obs, *_: obs @ [3, 6], episode).axes
    assert [label.get_text() for label in ax.get_yticklabels()] == ["obs[1]", "obs[0]"]
    assert [bar.get_width() for bar in ax.patches] == [4, 2]


def test_reward_over_time_marks_true_events(fading):
    figure = report.plot_reward_over_time(first_pixel, fading)
    [ax] = figure.axes
    assert ax.lines[0].get_ydata().tolist() == [0, 50, 100, 150, 200]
    assert [segment[0, 0] for segment in ax.collections[0].get_segments()] == [3]
    assert labels(figure.legends[0]) == ["learned reward", "true loss"]


def test_the_value_of_ending_does_not_flatten_the_plot():
    episode = ik.Episode(np.array([[0.0], [10], [-900], [0]]), rewards=np.ones(3), terminated=True)
    ax, twin = report.plot_reward_over_time(first_pixel, episode).axes
    assert ax.get_ylim() == pytest.approx((-0.8, 10.8))
    assert ax.get_title("right") == "the last step gives -900"
    assert twin.lines[0].get_ydata().tolist() == [1, 1, 1]


@pytest.mark.parametrize(("reward", "width"), [(None, 240), (first_pixel, 660)])
def test_a_gif_shows_each_step(fading, reward, width, tmp_path):
    report.save_gif(fading, reward, tmp_path / "play.gif", steps=4)
    greys, blues = [], []
    with Image.open(tmp_path / "play.gif") as gif:
        assert (gif.size, gif.n_frames) == ((width, 240), 4)
        for step in range(4):
            gif.seek(step)
            frame = np.array(gif.convert("RGB"), int)
            greys.append(frame[0, 0].tolist())
            blues.append((frame[..., 2] > frame[..., 0] + 100).sum())
    assert greys == [[grey] * 3 for grey in (0, 50, 100, 150)]
    assert np.sign(np.diff(blues)).tolist() == [int(reward is not None)] * 3


def test_a_gif_needs_pictures(cartpole_demos, tmp_path):
    with pytest.raises(ValueError, match="no images"):
        report.save_gif(cartpole_demos[0], None, tmp_path / "play.gif")
    with pytest.raises(TypeError, match=r"demos\[0\]"):
        report.save_gif(cartpole_demos, None, tmp_path / "play.gif")
    assert not list(tmp_path.iterdir())


def test_a_page_holds_everything(page):
    html = page.read_text("utf-8")
    assert pictures(html)[-4:] == ["Video", "Reward over time", "Saliency", "Reconstructions"]
    assert "<td>env.options.sticky</td>\n<td>0.25</td>" in html
    assert not re.search(r'href=|src="(?!data:)|<script|<b id', html)
    assert unescape(results(html)[0][0]) == ODD


def test_runs_that_differ_only_in_seed_are_grouped(run, tmp_path):
    for seed, final in enumerate([10, 20]):
        folder = tmp_path / "runs" / f"airl-seed{seed}"
        variant(run, folder, final, {"seed": seed}, seed=seed, encoder=f"VQVAE {seed}")
    variant(run, tmp_path / "runs" / "other", 3, seed=2, demos="<i>")
    html = written(tmp_path / "runs", tmp_path)
    assert [(row[0], row[3], row[-1]) for row in results(html)] == [
        ("airl", "0, 1", "15.0 (10.0 to 20.0)"),
        ("other", "2", "3.0"),
    ]
    assert "<td>&lt;i&gt;</td>" in html
    assert html.count("The run has saved no policy") == 2


def test_one_seed_with_two_encoders_is_two_groups(run, tmp_path):
    folders = [variant(run, tmp_path / name, encoder=f"VQVAE {name}") for name in "ab"]
    assert [row[0] for row in results(written(folders, tmp_path))] == ["a", "b"]
    assert [row[0] for row in results(written({"both": folders}, tmp_path))] == ["both"]


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({"name": "planted:Game-v0"}, "neither one of"),
        ({"name": "Forwarding-v0", "options": {"inner": "planted:Game-v0"}}, "may name code"),
        ({"name": None}, "made by a function"),
        ({"options": {"stack": 3}}, "was made for observations"),
    ],
)
def test_a_run_cannot_name_code(run, tmp_path, monkeypatch, env, reason):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    spec = gym.envs.registration.EnvSpec("Forwarding-v0", lambda inner: gym.make(inner))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    html = written(variant(run, tmp_path / "run", env=env, policy=True), tmp_path)
    assert "planted" not in sys.modules
    assert reason in html
    assert pictures(html) == ["Return"]


def test_a_users_own_environment_and_encoder(short_demos, tmp_path):
    env = ik.make_env("catcher", num_envs=2)
    ik.train(ik.AIRL(env, short_demos, PLAIN_AIRL, Mean()), env, 16, run_dir=tmp_path / "trained")
    own = variant(tmp_path / "trained", tmp_path / "own", env={"name": None}, policy=True)
    shutil.copy(tmp_path / "trained" / "reward", own)
    html = written(own, tmp_path, env=env)
    assert pictures(html) == ["Return", "Video"]
    assert "encoder=Mean" in html
    html = written(own, tmp_path, env=env, encoder=Mean())
    assert pictures(html) == ["Return", "Video", "Reward over time", "Saliency"]
    assert "Left out: reconstructions" in html


def test_a_vector_environment_is_rendered(tmp_path, monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    env = ik.make_env("CartPole-v1", num_envs=2)
    ik.train(ik.PPO(env), env, 16, run_dir=tmp_path / "run")
    assert pictures(written(tmp_path / "run", tmp_path))[-1] == "Video"
    assert "render_mode is not rgb_array" in written(tmp_path / "run", tmp_path, env=env)


def test_bad_folders(run, tmp_path):
    with pytest.raises(FileNotFoundError, match="is not a folder"):
        written(tmp_path / "absent", tmp_path)
    with pytest.raises(ValueError, match="holds no run"):
        written(tmp_path, tmp_path)
    (variant(run, tmp_path / "run") / "policy").write_bytes(b"nonsense")
    assert "policy is damaged" in written(tmp_path / "run", tmp_path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_the_page(page, tmp_path):
    # The page forbids scripts, so the one that inspects it lives in a frame around it.
    probe = tmp_path / "probe.html"
    probe.write_text(f"""<iframe src="{page.as_uri()}" width="400" onload="
        const d = this.contentDocument, root = d.documentElement;
        document.body.textContent = JSON.stringify({{
            decoded: [...d.images].map(image => image.naturalWidth > 0),
            headings: [...d.querySelectorAll('h2')].map(h => h.textContent),
            fits: root.scrollWidth <= root.clientWidth,
        }})"></iframe>""")
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update",
        "--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom",
    ]  # fmt: skip
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    dom = subprocess.run(
        ["chromium", *flags, probe.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    ).stdout
    assert json.loads(unescape(re.search("<body>(.*)</body>", dom, re.S)[1])) == {
        "decoded": [True] * 6,
        "headings": ["Results", "Curves", ODD, "Settings"],
        "fits": True,
    }
