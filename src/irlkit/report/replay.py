"""Playing a saved policy again, without running any code that a run's files name."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from irlkit.core.hardware import threads
from irlkit.core.protocols import Policy
from irlkit.core.spaces import as_env_form
from irlkit.core.task import Task
from irlkit.core.types import Array, VectorEnv
from irlkit.data.episode import Episode
from irlkit.envs.make import remake_env
from irlkit.loop.stepper import Stepper
from irlkit.report.video import fit_height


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
    try:
        env = remake_env(task, num_envs=1)
        if not task.pixels and "rgb_array" in env.metadata.get("render_modes", ()):
            env.close()
            env = remake_env(task, num_envs=1, render_mode="rgb_array")
    except Exception as error:  # An environment's constructor may raise anything.
        raise ValueError(f"The environment could not be rebuilt. {error}") from error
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
                    frames.append(np.asarray(fit_height(np.asarray((env.render() or [None])[0]))))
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
