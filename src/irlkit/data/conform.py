"""Brings recorded observations and actions to an environment's form, a chunk at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from gymnasium import spaces

from irlkit.core.spaces import as_actions, in_range, is_discrete, space_dtype
from irlkit.core.task import Layout, Task
from irlkit.core.types import Array, Space
from irlkit.data.images import Images, slides, wrong_shape
from irlkit.data.rows import Rows, chunks, require_finite


class NotSliding(ValueError):
    """Consecutive stacks do not share their frames."""


def conform_actions(space: Space, actions: Array) -> Array:
    """Check actions against ``space``. A column and a vector of single numbers count as equal."""
    if math.prod(actions.shape[1:]) == 1 == math.prod(shape := space.shape or ()):
        actions = actions.reshape(len(actions), *shape)
    return as_actions(space, actions, len(actions))


class Converter:
    """Turns the observations of ``episodes``, all of one shape, into the frames of ``task``."""

    def __init__(self, episodes: Sequence[Rows], task: Task | None) -> None:
        self.task, shape = task, episodes[0].shape[1:]
        self.layout = task.layout if task else Layout(shape, shape)
        self.dtype = np.result_type(*{rows.dtype for rows in episodes})
        self.images: Images | None = None
        if task:
            self.dtype = space_dtype(task.observation_space)
            self.images = Images(episodes, task) if task.pixels else None

    def frames(self, observations: Rows, stride: int) -> Iterator[Array]:
        """An episode's first stack, then the newest ``stride`` frames of each later one."""
        images, before = self.images, None
        for start, chunk in chunks(observations):
            require_finite(chunk, start, "Observation")
            if images is None:
                yield _cast(self.task.observation_space, chunk, start) if self.task else chunk
                continue
            stacks = images.stacks(chunk)
            if stride > 1 and stacks.shape[1] == stride:
                yield images.convert(stacks.reshape(-1, *stacks.shape[2:]))
                continue
            if not (slides(stacks) and (before is None or slides(np.stack([before, stacks[0]])))):
                raise NotSliding(
                    f"Its stacks of {stacks.shape[1]} are not consecutive frames, so they cannot "
                    f"become stacks of {self.layout.stack}."
                )
            if before is None:
                yield images.convert(images.first(stacks[0]))
            yield images.convert(stacks[1 if before is None else 0 :, -1])
            before = stacks[-1]


def _cast(space: Space, chunk: Array, start: int) -> Array:
    """Observations that are no image, in the dtype of ``space``, if that changes no value."""
    keys = list(chunk.dtype.names or ())
    if isinstance(space, spaces.Dict):
        if set(keys) != set(space.spaces):
            raise ValueError(f"Expected observations with keys {list(space)}, got {keys}.")
        batch = np.empty(len(chunk), space_dtype(space))
        for key, part in space.spaces.items():
            batch[key] = _cast(part, chunk[key], start)
        return batch
    if keys:
        raise ValueError(f"Expected observations for {space}, got a dictionary with keys {keys}.")
    shape = space.shape or ()
    if chunk.shape[1:] != shape and not math.prod(chunk.shape[1:]) == 1 == math.prod(shape):
        raise ValueError(wrong_shape(space, chunk.shape))
    chunk = chunk.reshape(len(chunk), *shape)
    with np.errstate(all="ignore"):
        cast = chunk.astype(space.dtype, copy=False)
    good = np.isfinite(cast) if cast.dtype.kind == "f" else cast == chunk
    if is_discrete(space):
        good &= in_range(space, cast)
    elif isinstance(space, spaces.Box) and chunk.dtype == np.uint8 != cast.dtype:
        good &= cast <= space.high  # An image that was never scaled.
    if not good.all():
        place = tuple(np.argwhere(~good)[0])
        raise ValueError(f"Observation {start + place[0]} holds {chunk[place]}, outside {space}.")
    return cast
