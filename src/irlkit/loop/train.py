"""``train``: the one loop that steps, logs and checkpoints for every algorithm."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from irlkit.core.config import count
from irlkit.core.hardware import threads
from irlkit.core.protocols import Learner, Reward, RewardView
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Json, Metrics, VectorEnv
from irlkit.loop.actor import Actor
from irlkit.loop.progress import console, progress_bar
from irlkit.loop.relabel import as_view
from irlkit.loop.run_folder import RunFolder
from irlkit.loop.stepper import require_vector_env
from irlkit.storage.atomic import PathLike
from irlkit.storage.files import fingerprint
from irlkit.storage.saving import Saveable

#: A learner that updates more often than this logs only its latest metrics.
LOG_EVERY_STEPS = 1000


def train(
    learner: Learner,
    env: VectorEnv,
    steps: int,
    reward: Reward | None = None,
    run_dir: PathLike | None = None,
    *,
    checkpoint_seconds: float = 30.0,
    tensorboard: bool = False,
) -> list[Metrics]:
    """Train ``learner`` until it has taken ``steps`` steps in its life.

    Args:
        learner: Any :class:`Learner`.
        env: A vector environment in next-step or same-step autoreset mode. It is reset.
        steps: The lifetime total of environment steps, preparatory rollouts included (gradient
            steps for BC). A larger one extends a run.
        reward: Replaces the environment's reward.
        run_dir: Receives ``policy``, ``reward``, ``config.json``, ``metrics.jsonl`` and a
            checkpoint. If it holds this run already, the run resumes.
        checkpoint_seconds: The time between checkpoints.
        tensorboard: Also log to ``run_dir/tensorboard``.

    Returns:
        The metrics that this call logged. ``"return"`` is the mean true return of recent episodes.
    """
    if not isinstance(learner, Learner):
        raise TypeError(f"Expected a learner, such as irlkit.PPO(env), got {learner!r}.")
    require_vector_env(env)
    steps, task, name = count("steps", steps), Task.of(env), type(learner).__name__
    learner.task.require_same_spaces(task, f"This {name}")
    if reward is not None and not learner.uses_reward:
        raise ValueError(f"{name} learns from demonstrations, so it cannot take a reward.")
    if tensorboard and run_dir is None:
        raise ValueError("tensorboard=True needs a run_dir to write to.")
    view = None if reward is None else as_view(reward, task)
    actor = Actor(env, learner, log_actions=run_dir is not None)

    with ExitStack() as stack:
        folder, seconds = None, 0.0
        if run_dir is not None:
            folder = stack.enter_context(RunFolder.claim(run_dir, _identity(learner, env, reward)))
            folder.keep_encoder(learner)
            seconds = _resume(folder, learner, actor, steps)
            if tensorboard:
                stack.enter_context(folder.tensorboard(learner.steps))
        history: list[Metrics] = []
        if learner.steps >= steps:
            console.print(f"{name} has already taken {learner.steps:,} of {steps:,} steps.")
        learner.plan(max(steps, learner.steps))
        # Small dense networks run slower on several threads than on one.
        stack.enter_context(threads(None if task.pixels else 1))
        show = stack.enter_context(progress_bar(name, steps, learner.steps))
        interrupted = stack.enter_context(_deferred_interrupt(folder is not None))
        saved = time.perf_counter()
        start = saved - seconds

        while learner.steps < steps and not learner.finished:
            before = learner.steps
            metrics = _advance(learner, actor, view, steps)
            now, over = time.perf_counter(), learner.steps >= steps or learner.finished
            due = learner.steps // LOG_EVERY_STEPS > before // LOG_EVERY_STEPS
            if due or over or not learner.horizon:
                history.append(_row(learner, actor, now - start, metrics))
                show(learner.steps, f"return {np.mean(actor.returns):.1f}" if actor.returns else "")
                if folder:
                    folder.log(history[-1])
            if folder and (over or interrupted() or now - saved >= checkpoint_seconds):
                state = {"learner": learner.state_dict(), "actor": actor.state_dict()}
                folder.checkpoint({**state, "steps": learner.steps, "seconds": now - start})
                saved = time.perf_counter()
            if interrupted():
                raise KeyboardInterrupt
        if folder:
            folder.publish(learner)
        return history


def _advance(learner: Learner, actor: Actor, view: RewardView | None, steps: int) -> Metrics:
    batch = Transitions.empty()
    while learner.horizon and not len(batch):
        left = -(-(steps - learner.steps) // actor.env.num_envs)
        batch = actor.rollout(min(learner.horizon, left))
    if view or not learner.uses_reward:
        batch = replace(batch, rewards=None)
    batch = view(batch) if view else batch
    try:
        _require_finite(batch)
        return learner.learn(batch)
    except FloatingPointError as error:
        raise FloatingPointError(f"Stopped after {learner.steps:,} steps. {error}") from None


def _require_finite(batch: Transitions) -> None:
    for name, values in (("An observation", batch.frames), ("A reward", batch.rewards)):
        if values is not None and values.dtype.kind == "f" and not np.isfinite(values).all():
            raise FloatingPointError(f"{name} is NaN or infinite.")


def _row(learner: Learner, actor: Actor, seconds: float, metrics: Metrics) -> Metrics:
    row = {"steps": learner.steps, "seconds": round(seconds, 3), "episodes": actor.episodes}
    if actor.returns and np.isfinite(mean := float(np.mean(actor.returns))):
        row["return"] = mean
    return row | metrics


def _identity(learner: Learner, env: VectorEnv, reward: Reward | None) -> Json:
    given = None
    if isinstance(reward, Saveable) and Task.behind(reward):
        given = fingerprint(reward.to_state())
    elif reward is not None:
        # Code has no checksum, but the arrays that a reward holds, such as a table, have one.
        held = getattr(reward, "__dict__", {}).values()
        given = getattr(reward, "__qualname__", type(reward).__qualname__)
        if arrays := [x for x in held if isinstance(x, np.ndarray) and x.dtype != object]:
            given = f"{given} {fingerprint(arrays)}"
    seed = env.metadata.get("irlkit", {}).get("seed")
    setting = {**Task.of(env).to_json(), "num_envs": env.num_envs, "seed": seed}
    return {**learner.describe(), "env": setting, "reward": given}


def _resume(folder: RunFolder, learner: Learner, actor: Actor, steps: int) -> float:
    """Load the checkpoint unless the learner is ahead of it. Return the seconds trained so far."""
    state = folder.resume()
    if state is None:
        return 0.0
    if state["steps"] >= learner.steps:
        learner.load_state_dict(state["learner"])
        if learner.steps < steps:
            console.print(f"Resuming {folder.path} from step {learner.steps:,}.")
            actor.restore(state["actor"])
    return float(state["seconds"])


@contextmanager
def _deferred_interrupt(enabled: bool) -> Iterator[Callable[[], bool]]:
    """Hold the first Ctrl-C until the update ends and can be saved. A second stops at once."""
    pressed = threading.Event()
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not (enabled and usual and threading.current_thread() is threading.main_thread()):
        yield pressed.is_set
        return

    def hold(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, hold)
    try:
        yield pressed.is_set
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
