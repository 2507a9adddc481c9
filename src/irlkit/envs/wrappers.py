"""irlkit's preprocessing, as wrappers for any single Gymnasium environment."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from irlkit.core.spaces import as_actions
from irlkit.core.task import Layout
from irlkit.core.types import Array, Env, Json
from irlkit.envs.frames import SIZE, Boxes, blank, check_boxes, grey, shrink


def _image_layout(env: Env, wrapper: str) -> Layout:
    layout = Layout.of(env.observation_space)
    if layout.image is None or env.observation_space.dtype != np.uint8:
        raise ValueError(f"{wrapper} needs uint8 images, not {env.observation_space}.")
    return layout


class GreyFrames(gym.ObservationWrapper[Array, Any, Any]):
    """Turns grey or RGB images of any size, channels first or last, into grey squares."""

    def __init__(self, env: Env, size: int = SIZE) -> None:
        super().__init__(env)
        self.layout, self.size = _image_layout(env, "GreyFrames"), size
        if self.layout.stack > 1:
            raise ValueError(f"Apply GreyFrames before stacking, not to {env.observation_space}.")
        self.observation_space = spaces.Box(0, 255, (size, size), np.uint8)

    def observation(self, observation: Array) -> Array:
        planes = self.layout.planes(observation.reshape(self.layout.frame_shape))
        frame = planes[0] if len(planes) < 3 else grey(np.moveaxis(planes[:3], 0, -1))
        return shrink(frame, self.size)


class MaskFrames(gym.ObservationWrapper[Array, Any, Array]):
    """Paints ``(top, bottom, left, right)`` boxes with ``fill``, to hide a score from a reward."""

    def __init__(self, env: Env, boxes: Boxes, fill: int = 0) -> None:
        super().__init__(env)
        self.layout, self.fill = _image_layout(env, "MaskFrames"), fill
        assert self.layout.image
        self.boxes = check_boxes(boxes, *self.layout.image[1:])

    def observation(self, observation: Array) -> Array:
        masked = observation.copy()
        blank(self.layout.planes(masked), self.boxes, self.fill)
        return masked


class StackFrames(gym.wrappers.FrameStackObservation[Array, Any, Any]):
    """Stacks the last ``stack`` observations, oldest first. An episode's first one is repeated."""

    def __init__(self, env: Env, stack: int = 2) -> None:
        super().__init__(env, stack, padding_type="reset")


class CheckActions(gym.Wrapper[Any, Any, Any, Any]):
    """Raises ``ValueError`` for an action outside the space, which a game might misread."""

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Json]:
        return self.env.step(as_actions(self.action_space, [action], 1)[0])
