"""Carries out an :class:`Experiment` in a run folder."""

import json
from inspect import signature
from pathlib import Path
from typing import Any

from irlkit.core.config import count
from irlkit.core.protocols import Encoder, Learner
from irlkit.core.task import Task
from irlkit.core.types import Json, VectorEnv
from irlkit.data.demos import Demos
from irlkit.data.formats import load_demos
from irlkit.encoders.fit import fit_encoder
from irlkit.encoders.registry import ENCODERS
from irlkit.envs.make import make_env
from irlkit.evaluation.retraining import control_reward
from irlkit.experiments.methods import METHODS, RL_METHODS
from irlkit.experiments.spec import (
    RESULT,
    Experiment,
    build,
    finished_result,
    identity,
    policy_file,
)
from irlkit.loading import EXPERTS, load, load_expert
from irlkit.loop.episodes import collect_demos, evaluate
from irlkit.loop.run_folder import ENCODER, read_metrics
from irlkit.loop.train import train
from irlkit.storage.atomic import PathLike, write_json

#: Added to the seed, so that recording, retraining and evaluating share no episodes with training.
DEMO_SEED, EVAL_SEED, RETRAIN_SEED = 10_000, 20_000, 30_000


def run_experiment(experiment: Experiment, run_dir: PathLike, tensorboard: bool = False) -> Json:
    """Train, evaluate and write ``result.json``. A broken run resumes; a finished one is read."""
    e, folder = experiment, Path(run_dir)
    if done := finished_result(e, folder):
        return done
    if e.method not in METHODS:
        raise ValueError(f"Unknown method {e.method!r}. Choose from {', '.join(METHODS)}.")
    kind, config_kind = METHODS[e.method]
    _require_applicable(e, kind)
    config = build(config_kind, {k: v for k, v in e.config.items() if k != "learner"})
    env = make_env(e.env, e.num_envs, e.seed, **e.env_options)
    result = identity(e)

    reward: Any = load(e.reward) if e.reward else None
    if e.control:
        reward = control_reward(e.control, reward, env, e.seed)
    parts = _parts(e, kind, env, folder)
    if (demos := parts.get("demos")) and demos.returns is not None:
        result["demonstrator"] = float(demos.returns.mean())
    learner = kind(env, config=config, seed=e.seed, **parts)

    steps = _default_steps(learner) if e.steps is None else e.steps
    train(learner, env, steps, reward, folder, tensorboard=tensorboard)
    testing = make_env(e.env, min(e.eval_episodes, 32), EVAL_SEED + e.seed, **e.env_options)
    outcome = evaluate(learner.policy, testing, e.eval_episodes)
    result |= {"steps": learner.steps, "seconds": read_metrics(folder)[-1]["seconds"]}
    result |= {"mean": outcome.mean, "returns": outcome.returns.tolist()}
    if e.retrain_steps:
        fresh = Experiment(
            "ppo", e.env, reward=str(folder / "reward"), steps=e.retrain_steps,
            eval_episodes=e.eval_episodes, seed=RETRAIN_SEED + e.seed, num_envs=e.num_envs,
            env_options=e.env_options, config={"gamma": learner.agent.gamma},
        )  # fmt: skip
        result["retrained"] = run_experiment(fresh, folder / "retrained", tensorboard)
    write_json(folder / RESULT, result)
    return result


def get_demos(e: Experiment, env: VectorEnv) -> Demos:
    """The experiment's demonstrations, from its file or from the bundled expert."""
    if e.demos:
        demos = load_demos(e.demos, env)
        if (e.episodes or 0) > len(demos):
            raise ValueError(f"{e.demos} has {len(demos)} episodes, not {e.episodes}.")
        return demos[: e.episodes]
    if (name := Task.of(env).name) not in EXPERTS:
        raise ValueError(f"{e.method} needs a file of demos, since {e.env} has no bundled expert.")
    episodes = e.episodes or 20
    recording = make_env(e.env, min(episodes, 32), DEMO_SEED + e.seed, **e.env_options)
    return collect_demos(load_expert(name), recording, episodes)


def _require_applicable(e: Experiment, kind: type[Any]) -> None:
    """Refuse a setting that the method would silently ignore, or the lack of one that it needs."""
    takes = signature(kind).parameters
    unused = ["demos", "episodes"] if kind.uses_reward else ["reward", "control"]
    unused += [name for name in ("encoder", "learner", "expert", "rankings") if name not in takes]
    if not hasattr(kind, "reward"):
        unused += ["retrain_steps"]
    if given := [name for name in unused if getattr(e, name)]:
        raise ValueError(f"{e.method} has no use for {' or '.join(given)}.")
    if "learner" in e.config and not (e.learner and isinstance(e.config["learner"], dict)):
        raise ValueError(
            "config.learner holds a learner's settings, and needs its name: --learner."
        )
    if e.learner and "ppo" in e.config:
        raise ValueError("config.ppo is for the default learner. Put settings in config.learner.")
    if "rankings" in takes and not (e.rankings and e.demos):
        raise ValueError(f"{e.method} needs a file of demos, and a file of rankings of them.")
    count("eval_episodes", e.eval_episodes)


def _parts(e: Experiment, kind: type[Any], env: VectorEnv, folder: Path) -> Json:
    """The arguments that the method's constructor takes beside its config and its seed."""
    takes, parts = signature(kind).parameters, Json()
    if e.learner:
        if e.learner not in RL_METHODS:
            raise ValueError(f"Unknown learner {e.learner!r}. Choose from {', '.join(RL_METHODS)}.")
        agent, config = RL_METHODS[e.learner]
        parts["learner"] = agent(env, build(config, e.config.get("learner", {})), seed=e.seed)
    if "expert" in takes:
        name = Task.of(env).name or ""
        if not e.expert and name not in EXPERTS:
            raise ValueError(f"{e.method} needs an expert to ask, and {e.env} has no bundled one.")
        parts["expert"] = load_expert(policy_file(e.expert) if e.expert else name, env)
    if e.rankings:
        try:
            parts["rankings"] = json.loads(Path(e.rankings).read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise ValueError(f"{e.rankings} is not valid JSON: {error}") from None
    # A method that can ask its expert needs no demonstrations.
    if "demos" in takes and (e.demos or e.episodes or "expert" not in takes):
        parts["demos"] = get_demos(e, env)
    if "encoder" in takes:
        parts["encoder"] = _encoder(e, env, parts["demos"], folder)
    return parts


def _encoder(e: Experiment, env: VectorEnv, demos: Demos, folder: Path) -> Encoder | None:
    name = e.encoder or ("vqvae" if Task.of(env).pixels else "none")
    if name == "none":
        return None
    if name not in ENCODERS:
        if not Path(name).is_file():
            raise ValueError(
                f"The encoder must be none, {', '.join(ENCODERS)} or a file: {name!r}."
            )
        return load(name)  # type: ignore[no-any-return]
    # Fitting again need not repeat bit for bit on other hardware, so a run keeps its own.
    if (folder / ENCODER).exists() and isinstance(kept := load(folder / ENCODER), ENCODERS[name]):
        return kept  # type: ignore[no-any-return]
    return fit_encoder(ENCODERS[name](env), demos, seed=e.seed)  # type: ignore[no-any-return]


def _default_steps(learner: Learner) -> int:
    if not learner.horizon:
        return 3000
    return 300_000 if learner.task.pixels else 200_000
