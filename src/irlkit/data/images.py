"""Recorded images in an environment's form: its axes, size, colours, scale and mask."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from irlkit.core.spaces import space_dtype
from irlkit.core.task import Task
from irlkit.core.types import Array, Space
from irlkit.data.rows import Rows, chunks, require_finite
from irlkit.envs.frames import SIZE, blank, grey, shrink
from irlkit.envs.games import GAMES, Game

ALE_SCREENS = [(height, 160) for height in (210, 214, 230, 250)]


def game_of(task: Task) -> Game:
    """The background and the clock of the task's game."""
    return GAMES.get(task.name or "", Game())


def masked_pixels(task: Task) -> Array:
    """``(height, width)``: True where the environment blanks its frames."""
    size = (task.layout.image or (0, 0, 0))[1:]
    # The options outlive a user's wrapper that resizes or rescales, and then no longer apply.
    applies = task.observation_space.dtype == np.uint8 and (size == (SIZE, SIZE) or not task.arcade)
    return blank(np.zeros(size, bool), (task.options.get("mask") or ()) if applies else (), True)


class Images:
    """How recorded images map to a task's: their axes, size, colours and scale."""

    def __init__(self, episodes: Sequence[Rows], task: Task) -> None:
        assert task.layout.image
        self.task, self.layout = task, task.layout
        self.channels, self.size = task.layout.image[0], task.layout.image[1:]
        self.dtype, self.mask = space_dtype(task.observation_space), masked_pixels(task)
        # Only the games say how they grey and shrink their screens.
        self.game = task.arcade and task.layout.image == (1, SIZE, SIZE) and self.dtype == np.uint8
        self.shape, self.channels_last = self._axes(episodes[0])
        self.scale = self._scale(episodes)

    def stacks(self, chunk: Array) -> Array:
        """View as ``(batch, depth, channels, height, width)``."""
        if self.channels_last:
            chunk = np.moveaxis(chunk, -1, -3)
        return chunk.reshape(len(chunk), *self.shape)

    def first(self, stack: Array) -> Array:
        """An episode's first stack at the task's depth, with its oldest frame repeated."""
        if "stack" in self.task.options:
            # Other libraries pad with black frames, which these environments never show.
            while len(stack) > 1 and not stack[0].any():
                stack = stack[1:]
        return stack.take(np.arange(len(stack) - self.layout.stack, len(stack)), 0, mode="clip")

    def convert(self, planes: Array) -> Array:
        """From ``(count, channels, height, width)`` to the task's frames."""
        if planes.dtype != self.dtype or self.scale != 1:
            planes = planes * np.float32(self.scale) if self.scale != 1 else planes
            whole = planes.dtype.kind == "f" and self.dtype.kind != "f"
            planes = (np.rint(planes) if whole else planes).astype(self.dtype)
        if planes.shape[1] != self.channels:
            planes = grey(np.moveaxis(planes, 1, -1))[:, None]
        if planes.shape[2:] != self.size:
            planes = shrink(planes)
        if self.mask.any():
            planes = np.where(self.mask, game_of(self.task).background, planes)
        if self.layout.channels_last:
            planes = np.moveaxis(planes, 1, -1)
        return planes.reshape(-1, *self.layout.frame_shape)

    def _axes(self, rows: Rows) -> tuple[tuple[int, ...], bool]:
        shape = rows.shape[1:]
        if shape == self.layout.shape:
            return (self.layout.stack, self.channels, *self.size), self.layout.channels_last
        colours = (1, 3) if self.game else (self.channels,)
        for size in (self.size, *(ALE_SCREENS if self.game else ())):
            last = shape[-3:-1] == size and shape[-2:] != size
            if not (last or shape[-2:] == size):
                continue
            match (*shape[:-3], shape[-1]) if last else shape[:-2]:
                case (depth, channels) if channels in colours:
                    return (depth, channels, *size), last
                case () if self.channels == 1:
                    return (1, 1, *size), last
                case (planes,) if self.channels == 1:
                    # Three planes are colours, unless they move along as a stack's frames do.
                    sample = np.moveaxis(rows[:16], -1, 1) if last else rows[:16]
                    rgb = planes in colours and not (size == self.size and slides(sample))
                    return ((1, planes, *size) if rgb else (planes, 1, *size)), last
                case (planes,) if planes == self.channels:
                    return (1, planes, *size), last
        also = " Raw 210×160 screens and unstacked 80×80 frames fit too." if self.game else ""
        raise ValueError(wrong_shape(self.task.observation_space, rows.shape) + also)

    def _scale(self, episodes: Sequence[Rows]) -> float:
        """One factor for all episodes, since a dark frame alone does not show its scale."""
        space = self.task.observation_space
        assert isinstance(space, spaces.Box)
        dtypes = {rows.dtype for rows in episodes}
        bounds = space.low.min(), space.high.max()
        unit = self.dtype.kind == "f" and bounds == (0, 1)
        if not unit and self.dtype != np.uint8:
            if np.dtype(np.uint8) in dtypes and self.dtype.kind == "f" and bounds != (0, 255):
                raise ValueError(f"The images are uint8. Scale them as {space} does.")
            return 1
        if dtypes == {np.dtype(np.uint8)}:
            return 1 / 255 if unit else 1
        low, high, whole = 0.0, 0.0, True
        for rows in episodes:
            for start, chunk in chunks(rows):
                require_finite(chunk, start, "Observation")
                low, high = min(low, float(chunk.min())), max(high, float(chunk.max()))
                whole = whole and bool((chunk == np.rint(chunk)).all())
        if low >= 0 and high <= 1.001 and all(dtype.kind == "f" for dtype in dtypes):
            return 1 if unit else float(bounds[1])
        if low >= 0 and high <= 255 and whole:
            return 1 / 255 if unit else 1
        raise ValueError(
            f"Images must hold floats from 0 to 1 or whole numbers from 0 to 255, but these run "
            f"from {low:g} to {high:g}{'' if whole else ' with fractions'}."
        )


def slides(stacks: Array) -> bool:
    overlapping = stacks.strides[0] == stacks.strides[1]
    return overlapping or np.array_equal(stacks[1:, :-1], stacks[:-1, 1:])


def wrong_shape(space: Space, shape: tuple[int, ...]) -> str:
    return f"Expected observations of shape {space.shape} for {space}, got {shape[1:]}."
