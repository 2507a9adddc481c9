"""Playing a saved policy again, without running any code that a run's files name."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import gymnasium as gym
import numpy as np

from irlkit.core.hardware import threads
from irlkit.core.protocols import Policy
from irlkit.core.spaces import as_env_form
from irlkit.core.task import Task
from irlkit.core.types import Array, VectorEnv
from irlkit.data.demos import Episode
from irlkit.envs.atari import GAMES
from irlkit.envs.make import make_env
from irlkit.loop.stepper import Stepper
from irlkit.report.video import shrink


@contextmanager
def environment(task: Task, given: VectorEnv | None) -> Iterator[VectorEnv]:
    """``given`` if it fits ``task``, else a rebuilt one, or a ``ValueError`` that says why not."""
    advice = "Give write_report the environment as env=."
    if given is not None:
        try:
            task.require_same_spaces(Task.of(given), "This run")
        except ValueError as error:
            advice = f"The given env does not fit: {error}"
        else:
            yield given
            return
    try:
        env = _rebuild(task)
    except ValueError as error:
        raise ValueError(f"{error} {advice}") from error
    with closing(env):
        yield env


def _rebuild(task: Task) -> VectorEnv:
    name = task.name
    if not isinstance(name, str):
        raise ValueError("The environment was made by a function, which a run does not store.")
    # Gymnasium imports the module in "module:Id", and some environments take an id as an option.
    if ":" in name or not (name in ("catcher", *GAMES) or name in gym.registry):
        raise ValueError(f"{name!r} is neither one of irlkit's games nor in Gymnasium's registry.")
    if ":" in json.dumps(task.options, separators=(",", "=")):
        raise ValueError("An option of the environment holds a colon, and so may name code.")
    try:
        options = {key: value for key, value in task.options.items() if key != "render_mode"}
        env = make_env(name, num_envs=1, **options)
        if not task.pixels and "rgb_array" in env.metadata.get("render_modes", ()):
            env.close()
            env = make_env(name, num_envs=1, render_mode="rgb_array", **options)
    except Exception as error:  # An environment's constructor may raise anything.
        raise ValueError(f"{name} could not be rebuilt: {error}") from error
    try:
        task.require_same_spaces(Task.of(env), "This run")
    except ValueError:
        env.close()
        raise
    return env


@dataclass(frozen=True)
class Play:
    """The start of an episode."""

    episode: Episode
    #: Rendered pictures, where the observations are no images.
    frames: list[Array] | None
    #: Why there are no pictures to show, if there are none.
    unseen: str | None


def play(policy: Policy, env: VectorEnv, steps: int) -> Play:
    """The first episode of ``env``'s first copy, cut after ``steps``."""
    stepper = Stepper(env, seed=0)
    observations, actions, rewards = [stepper.obs[:1].copy()], [], []
    frames: list[Array] | None = None if stepper.task.pixels else []
    unseen = None
    if frames is not None and env.render_mode != "rgb_array":
        unseen = (
            "The observations are no images, and the environment's render_mode is not rgb_array."
        )
    with threads(1):
        for _ in range(steps):
            if frames is not None and not unseen:
                try:
                    frames.append(np.asarray(shrink(np.asarray((env.render() or [None])[0]))))
                except Exception as error:  # Such as a missing pygame, or no display for OpenGL.
                    unseen = f"The environment could not render: {error}"
            chosen = policy(as_env_form(stepper.obs))
            step = stepper.step(chosen)
            observations.append(step.next_obs[:1].copy())
            actions.append(chosen[0])
            rewards.append(step.rewards[0])
            if step.terminated[0] or step.truncated[0]:
                break
    ended = bool(step.terminated[0])
    episode = Episode(np.concatenate(observations), np.array(actions), np.array(rewards), ended)
    return Play(episode, frames, unseen)
