"""The pixel pipeline: shrink, mask and stack frames. Demonstrations use the same functions."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from irlkit.core.spaces import as_actions
from irlkit.core.types import Array, Json

SIZE = 80

#: ``(top, bottom, left, right)`` boxes, with the bottom and the right edge excluded.
Boxes: TypeAlias = Sequence[Sequence[int]]


def grey(rgb: Array) -> Array:
    """Luminance of uint8 ``(..., 3)`` colours, with the weights that ALE uses."""
    return np.rint(rgb @ np.array([0.2989, 0.587, 0.114], np.float32)).astype(np.uint8)  # type: ignore[no-any-return]


def shrink(frames: Array, size: int = SIZE) -> Array:
    """Resize uint8 ``(..., height, width)`` to a square by averaging areas, as ALE does."""
    rows, columns = (_area_weights(n, size) for n in frames.shape[-2:])
    return np.rint(rows @ (frames.astype(np.float32) @ columns.T)).astype(np.uint8)


@cache
def _area_weights(source: int, target: int) -> Array:
    edges, pixels = np.linspace(0, source, target + 1)[:, None], np.arange(source)
    overlap = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return (overlap.clip(0) * target / source).astype(np.float32)  # type: ignore[no-any-return]


def check_boxes(boxes: Any, height: int = SIZE, width: int = SIZE) -> list[list[int]]:
    """Return ``boxes`` as lists of ints, or raise ``ValueError``."""
    for box in boxes:
        whole = np.shape(box) == (4,) and np.asarray(box).dtype.kind in "iu"
        if not (whole and 0 <= box[0] < box[1] <= height and 0 <= box[2] < box[3] <= width):
            raise ValueError(
                f"mask must be a list of (top, bottom, left, right) boxes inside the "
                f"{height}×{width} frame, but it holds {box!r}."
            )
    return [[int(edge) for edge in box] for box in boxes]


def blank(frames: Array, boxes: Boxes, fill: int) -> Array:
    """Overwrite ``boxes`` of ``(..., height, width)`` in place."""
    for top, bottom, left, right in boxes:
        frames[..., top:bottom, left:right] = fill
    return frames


class FrameSource(Protocol):
    """A batch of games that give grey 80×80 frames and restart themselves."""

    num_envs: int
    actions: int

    def reset(self, seed: int, stagger: bool = False, brief: int = 0) -> Array:
        """Restart every game. A source may ignore the options of :meth:`PixelVectorEnv.reset`."""

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Return frames, rewards, terminated, truncated, and the frames before any restart."""


class PixelVectorEnv(gym.vector.VectorEnv[Array, Array, Array]):
    """Masks and stacks a :class:`FrameSource`, in Gymnasium's same-step autoreset mode."""

    def __init__(self, source: FrameSource, stack: int, mask: Boxes, fill: int) -> None:
        self.source, self.stack, self.mask, self.fill = source, stack, mask, fill
        self.num_envs = source.num_envs
        self.autoreset_mode = AutoresetMode.SAME_STEP
        self.metadata = {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = spaces.Box(0, 255, (stack, SIZE, SIZE), np.uint8)
        self.single_action_space = spaces.Discrete(source.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._older: Array | None = None

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        """Restart every game.

        For ALE's games, the option ``stagger`` cuts the first episodes at random times, and
        ``brief`` cuts all those of every second copy after that many steps.
        """
        options = dict(options or {})
        stagger, brief = options.pop("stagger", False), options.pop("brief", 0)
        if options:
            raise ValueError(f"Unknown reset options {list(options)}.")
        super().reset(seed=None if seed is None else int(seed))
        frames = self.source.reset(int(self.np_random.integers(2**30)), stagger, brief)
        obs = np.repeat(blank(frames, self.mask, self.fill)[:, None], self.stack, axis=1)
        self._older = obs[:, 1:].copy()
        return obs, {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Json]:
        # ALE hangs on either mistake, so both are caught here.
        if self._older is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        actions = as_actions(self.single_action_space, actions, self.num_envs)
        frames, rewards, terminated, truncated, final = self.source.step(actions)
        obs = np.concatenate([self._older, blank(frames, self.mask, self.fill)[:, None]], axis=1)
        info: Json = {}
        if (done := terminated | truncated).any():
            info = {"final_obs": np.full(self.num_envs, None), "_final_obs": done}
            for i in np.flatnonzero(done):
                ending = blank(final[i : i + 1], self.mask, self.fill)
                info["final_obs"][i] = np.concatenate([self._older[i], ending])
                obs[i] = frames[i]
        self._older = obs[:, 1:].copy()
        return obs, rewards, terminated, truncated, info
