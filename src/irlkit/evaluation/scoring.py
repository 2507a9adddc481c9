"""Running any reward over recorded steps."""

from dataclasses import replace

import numpy as np
from gymnasium import spaces
from numpy.lib.recfunctions import structured_to_unstructured

from irlkit.core.protocols import Reward
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Space
from irlkit.data.demos import Demos
from irlkit.data.episode import Episode
from irlkit.loop.relabel import as_view

#: Bounds the observations that are in memory at once.
CHUNK_BYTES = 2**24


def step_rewards(reward: Reward, data: Demos | Episode | Transitions) -> Array:
    """The reward of every step, with episodes end to end."""
    batch, task = steps_of(data, reward)
    view, size = as_view(reward, task), max(1, CHUNK_BYTES // batch.obs(slice(1)).nbytes)
    chunks = np.split(np.arange(len(batch)), range(size, len(batch), size))
    scored = [view(batch.take(rows).compact()).rewards for rows in chunks]
    rewards = np.concatenate([np.asarray(part, np.float64) for part in scored])
    if not np.isfinite(rewards).all():
        raise ValueError("The reward returned NaN or infinity.")
    return rewards


def steps_of(
    data: Demos | Episode | Transitions, reader: object = None
) -> tuple[Transitions, Task]:
    """``data`` in the form that ``reader``, a reward or an encoder, was made for; and its task."""
    task = Task.behind(reader)
    if not isinstance(data, Demos | Episode | Transitions):
        raise TypeError(
            f"Expected Demos, an Episode or Transitions, got a {type(data).__name__}. Make them "
            "with irlkit.collect_demos or irlkit.load_demos."
        )
    if not len(data):
        raise ValueError("There are no steps to look at.")
    if isinstance(data, Transitions):
        if task and task.layout.shape != data.shape:
            raise ValueError(f"Expected observations {task.layout.shape}, got {data.shape}.")
        # The codes may be another encoder's.
        batch = replace(data, codes=None)
    else:
        demos = Demos([data], task) if isinstance(data, Episode) else data
        demos = demos.for_env(task) if task else demos
        batch, task = demos.transitions(), task or demos.task
    return batch, task or _guess_task(batch)


def flat(obs: Array) -> Array:
    """Observations as ``(batch, features)``, with their values unchanged."""
    return structured_to_unstructured(obs) if obs.dtype.names else obs.reshape(len(obs), -1)


def _guess_task(batch: Transitions) -> Task:
    """Enough of a task to tell images from vectors, and a stack of frames from colours."""
    obs, after = batch.obs(slice(1)), batch.next_obs(slice(1))
    space: Space = spaces.Space(batch.shape)
    if obs.dtype == np.uint8:
        space = spaces.Box(0, 255, batch.shape, np.uint8)
    elif obs.dtype.kind == "f" and obs.ndim > 2:
        low, high = min(batch.frames.min(), 0), max(batch.frames.max(), 1)
        space = spaces.Box(low, high, batch.shape, obs.dtype.type)
    slides = obs.ndim == 4 and np.array_equal(obs[0, 1:], after[0, :-1])
    return Task(space, spaces.Space(), options={"stack": obs.shape[1]} if slides else {})
