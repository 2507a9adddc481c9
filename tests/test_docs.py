"""Runs the code of the README, the manual and the examples."""

import re
import runpy
import sys
from pathlib import Path

import pytest

import irlkit as ik

ROOT = Path(__file__).parents[1]
PAGES = [
    p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in p.read_text()
]
#: These run as they are written. The others train on games for minutes, so their budgets are cut.
IN_FULL = ("tutorial", "tabular", "demonstrations", "evaluation")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def cut_budgets(monkeypatch):
    """The real functions, with fewer steps, episodes and environments."""
    train, evaluate, collect, fit, make = (
        ik.train, ik.evaluate, ik.collect_demos, ik.fit_encoder, ik.make_env,
    )  # fmt: skip
    retrain = ik.evaluation.retrain

    def short_train(learner, env, steps, *args, **options):
        return train(learner, env, min(steps, 400 if learner.horizon else 5), *args, **options)

    def short_retrain(reward, env, steps, **options):
        return retrain(reward, env, 128, **options | {"episodes": 1})

    def one_env(spec, num_envs=1, seed=0, **options):
        return make(spec, 1, seed, **options)

    monkeypatch.setattr(ik, "train", short_train)
    monkeypatch.setattr(ik, "make_env", one_env)
    monkeypatch.setattr(ik, "evaluate", lambda policy, env, *_, **__: evaluate(policy, env, 1))
    monkeypatch.setattr(ik, "collect_demos", lambda policy, env, *_, **__: collect(policy, env, 1))
    monkeypatch.setattr(ik, "fit_encoder", lambda encoder, demos, **_: fit(encoder, demos, 20))
    monkeypatch.setattr(ik.evaluation, "retrain", short_retrain)
    monkeypatch.setattr("irlkit.autonomous.monitor.collect_demos", ik.collect_demos)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, scratch, monkeypatch):
    if page.stem not in IN_FULL:
        cut_budgets(monkeypatch)
    names = {"__name__": page.stem}
    for block in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), names)
    if page.stem == "tutorial":
        # Random play finds the target in about a third of its episodes.
        assert names["score"].mean > 0.9 and (scratch / "report.html").exists()


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs(example, scratch, monkeypatch):
    cut_budgets(monkeypatch)
    monkeypatch.setattr(sys, "argv", [example.name, "--run-dir", "run"])
    runpy.run_path(str(example), run_name="__main__")
    task = ik.load(next(scratch.glob("run/**/policy"))).task
    if example.stem.startswith(("hunting", "tabletop")):
        assert example.stem.split("_")[0] in task.name.lower()
    else:
        assert task.pixels and list(scratch.glob("run/*.png"))
