"""Checks episodes, and lays them end to end."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from irlkit.core.spaces import as_batch
from irlkit.core.task import Task
from irlkit.core.types import Array
from irlkit.data.conform import Converter, NotSliding, conform_actions
from irlkit.data.episode import MAX_STEPS, Episode, require_within
from irlkit.storage.memory import allocate


@dataclass(frozen=True)
class Packed:
    """Episodes end to end. Observation t of an episode starts ``t * stride`` frames into it."""

    frames: Array
    stride: int
    lengths: Array
    terminated: Array
    actions: Array | None
    rewards: Array | None


@contextmanager
def _in_episode(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        kind = NotSliding if isinstance(error, NotSliding) else ValueError
        raise kind(f"Episode {number}: {error}") from None


def check_episode(episode: Episode, number: int, task: Task | None) -> Episode:
    """Check all but the observations' values, which may still be in their file."""
    with _in_episode(number):
        obs: Any = episode.observations
        if task and isinstance(obs, Mapping):
            obs = as_batch(task.observation_space, obs)
        elif not isinstance(getattr(obs, "dtype", None), np.dtype):
            obs = np.asarray(obs)
        steps = len(obs) - 1 if obs.shape else 0
        if steps < 1:
            raise ValueError("It has no steps; an episode needs at least 2 observations.")
        actions, rewards = (
            None if x is None else np.atleast_1d(x) for x in (episode.actions, episode.rewards)
        )
        for name, values in (("actions", actions), ("rewards", rewards)):
            if values is not None and len(values) != steps:
                raise ValueError(f"{len(obs)} observations need {steps} {name}, not {len(values)}.")
        if task and actions is not None:
            actions = conform_actions(task.action_space, actions)
        if rewards is not None:
            if rewards.size != steps or rewards.dtype.kind not in "biuf":
                raise ValueError(
                    f"Expected one reward a step, got {rewards.shape} {rewards.dtype}."
                )
            rewards = rewards.reshape(steps)
    return replace(episode, observations=obs, actions=actions, rewards=rewards)


def pack(episodes: list[Episode], task: Task | None) -> Packed:
    lengths = np.array([len(episode) for episode in episodes], np.int64)
    require_within(int(lengths.sum()), MAX_STEPS, "steps")
    columns: list[Array | None] = []
    for name in ("actions", "rewards"):
        present = [x for episode in episodes if (x := getattr(episode, name)) is not None]
        if 0 < len(present) < len(episodes):
            raise ValueError(f"Only {len(present)} of the {len(episodes)} episodes have {name}.")
        columns.append(np.concatenate(present) if present else None)
    terminated = np.array([episode.terminated for episode in episodes], bool)
    converter = Converter([episode.observations for episode in episodes], task)
    with suppress(NotSliding):
        return Packed(_frames(episodes, converter, 1), 1, lengths, terminated, *columns)
    stride = converter.layout.stack
    return Packed(_frames(episodes, converter, stride), stride, lengths, terminated, *columns)


def _frames(episodes: list[Episode], converter: Converter, stride: int) -> Array:
    layout = converter.layout
    shape = (sum(len(episode) * stride + layout.stack for episode in episodes), *layout.frame_shape)
    frames, start = allocate(shape, converter.dtype), 0
    for number, episode in enumerate(episodes):
        with _in_episode(number):
            for part in converter.frames(episode.observations, stride):
                frames[start : start + len(part)] = part
                start += len(part)
    return frames
