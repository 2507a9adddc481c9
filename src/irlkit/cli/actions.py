"""What each command does. Each returns plain values to print."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import irlkit as ik
from irlkit.cli import commands
from irlkit.core.types import Json, VectorEnv
from irlkit.encoders.registry import ENCODERS
from irlkit.envs.make import remake_env
from irlkit.experiments.experts import train_expert
from irlkit.experiments.run import EVAL_SEED, run_experiment
from irlkit.experiments.spec import Experiment, assign, build, identity, policy_file, read_toml
from irlkit.experiments.summary import summarise
from irlkit.loop.run_folder import CONFIG
from irlkit.storage.files import fingerprint


def expert(c: commands.Expert) -> Json:
    folder = c.run_dir or _default_folder("expert", c.env, c.seed)
    policy = train_expert(c.env, c.steps, folder, c.seed)
    outcome = ik.evaluate(policy, ik.make_env(c.env, seed=EVAL_SEED + c.seed))
    return {"policy": str(folder / "policy"), **_scores(outcome)}


def record(c: commands.Record) -> Json:
    _require_new(c.out)
    if c.human:
        from irlkit.cli.human import record_human

        if c.policy:
            raise ValueError("Give --human or --policy, not both.")
        demos = record_human(c.env, _pairs(c.option), c.episodes, c.fps, c.seed)
    else:
        env = ik.make_env(c.env, min(max(c.episodes, 1), 32), c.seed, **_pairs(c.option))
        demos = ik.collect_demos(_policy(c.policy or c.env, env), env, c.episodes)
    ik.save(demos, c.out)
    return summarise(c.out)


def encoder(c: commands.FitEncoder) -> Json:
    _require_new(c.out)
    if c.kind not in ENCODERS:
        raise ValueError(f"Unknown encoder {c.kind!r}. Choose from {', '.join(ENCODERS)}.")
    demos = ik.load_demos(c.demos, _env(c.env, c.option))
    if demos.task is None:
        raise ValueError(f"{c.demos} does not say which environment it is from. Give --env.")
    fitted = ik.fit_encoder(ENCODERS[c.kind](demos.task), demos, c.steps, seed=c.seed)
    ik.save(fitted, c.out)
    if c.picture:
        ik.report.plot_reconstructions(fitted, demos, c.picture)
    return summarise(c.out)


def train(c: commands.Train) -> Json:
    settings = read_toml(c.config) if c.config else {}
    given = {f.name: getattr(c, f.name, None) for f in fields(Experiment) if f.name != "config"}
    settings |= {name: value for name, value in given.items() if value is not None}
    for table, pairs in (("config", c.set), ("env_options", c.option)):
        for key, value in _pairs(pairs).items():
            assign(settings, f"{table}.{key}", value)
    e = build(Experiment, settings)
    # What only extends a run is left out of the folder's name.
    name = fingerprint(identity(replace(e, steps=None, retrain_steps=0, eval_episodes=1)))
    folder = c.run_dir or _default_folder(e.method, e.env, name)
    return {"run_dir": str(folder), **_brief(run_experiment(e, folder, c.tensorboard))}


def evaluate(c: commands.Eval) -> Json:
    env = c.env and ik.make_env(c.env, min(max(c.episodes, 1), 32), c.seed, **_pairs(c.option))
    policy = _policy(c.policy, env or None)
    if not env:
        if not (task := ik.Task.behind(policy)):
            raise ValueError(f"{c.policy} does not say which environment it is for. Give --env.")
        env = remake_env(task, min(max(c.episodes, 1), 32), c.seed, **_pairs(c.option))
    return _scores(ik.evaluate(policy, env, c.episodes))


def inspect(c: commands.Inspect) -> Json:
    return summarise(c.path, _env(c.env, c.option))


def report(c: commands.Report) -> Json:
    runs = []
    for folder in c.runs:
        if not (found := sorted(path.parent for path in folder.rglob(CONFIG))):
            raise ValueError(f"There is no run in {folder}.")
        runs += found
    ik.report.write_report(runs, c.out)
    return {"report": str(c.out), "runs": len(runs)}


def sweep(c: commands.Sweep) -> Json:
    runs = {n: e for n, e in ik.sweep.read_sweep(c.config).items() if fnmatchcase(n, c.only)}
    if not runs:
        raise ValueError(f"No run of {c.config} matches {c.only!r}.")
    out = c.out or Path("runs", c.config.stem)
    results = ik.sweep.run(runs, out, workers=c.workers, threads=c.threads, ray=c.ray)
    return {name: _brief(result) for name, result in results.items()}


ACTIONS: dict[type, Callable[[Any], Json]] = {
    commands.Expert: expert,
    commands.Record: record,
    commands.FitEncoder: encoder,
    commands.Train: train,
    commands.Eval: evaluate,
    commands.Inspect: inspect,
    commands.Report: report,
    commands.Sweep: sweep,
}


def _pairs(pairs: list[str]) -> Json:
    """KEY=VALUE, where a value is TOML or else plain text."""
    parsed = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise ValueError(f"Expected KEY=VALUE, got {pair!r}.")
        try:
            value = text.lower() if text.lower() in ("true", "false") else text
            parsed[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            parsed[key] = text
    return parsed


def _env(name: str | None, options: list[str]) -> VectorEnv | None:
    if options and not name:
        raise ValueError("--option needs --env.")
    return ik.make_env(name, 1, **_pairs(options)) if name else None


def _policy(name: str, env: VectorEnv | None) -> ik.Policy:
    return ik.load_expert(policy_file(name), env)


def _scores(outcome: ik.Evaluation) -> Json:
    interval = [round(edge, 2) for edge in outcome.interval]
    returns = outcome.returns.tolist()
    return {
        "mean": outcome.mean,
        "interval": interval,
        "episodes": len(returns),
        "returns": returns,
    }


def _brief(result: Json) -> Json:
    kept = {key: value for key, value in result.items() if key not in ("experiment", "inputs")}
    return kept | ({"retrained": _brief(kept["retrained"])} if "retrained" in kept else {})


def _default_folder(*parts: object) -> Path:
    return Path("runs", re.sub(r"[^\w.-]+", "_", "-".join(map(str, parts))))


def _require_new(path: Path) -> None:
    if path.exists():
        raise FileExistsError(f"{path} exists already. Delete it, or choose another name.")
