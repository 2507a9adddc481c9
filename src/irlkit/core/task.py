"""What a learner, a policy or a reward knows about its environment."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.lib.stride_tricks import sliding_window_view

from irlkit.core.spaces import space_from_json, space_to_json
from irlkit.core.types import AnyEnv, Array, Json, Space


@dataclass(frozen=True)
class Layout:
    """How an observation divides into frames. Anything but a stack of images is one frame."""

    shape: tuple[int, ...]
    frame_shape: tuple[int, ...]
    stack: int = 1
    #: ``(channels, height, width)`` of one frame, or None if it is no image.
    image: tuple[int, int, int] | None = None
    channels_last: bool = False

    @classmethod
    def of(cls, space: Space, stacked: bool = False) -> Self:
        """Read a space. ``stacked`` settles that three leading planes are frames, not colours."""
        shape = space.shape or ()
        if not _is_image(space):
            return cls(shape, shape)
        last = len(shape) > 2 and shape[-1] <= 4
        stacked = len(shape) == 4 or (len(shape) == 3 and not last and (stacked or shape[0] != 3))
        frame = shape[1:] if stacked else shape
        planes = (1, *frame) if len(frame) == 2 else (frame[2], *frame[:2]) if last else frame
        return cls(shape, frame, shape[0] if stacked else 1, (*planes[:3],), last)  # type: ignore[arg-type]

    def split(self, obs: Array) -> Array:
        """View ``(batch, *shape)`` as ``(batch, stack, *frame_shape)``."""
        return obs.reshape(len(obs), self.stack, *self.frame_shape)

    def windows(self, frames: Array, stride: int = 1) -> Array:
        """View consecutive frames as read-only observations that start every ``stride`` frames."""
        stacks = sliding_window_view(frames, self.stack, axis=0)[::stride]
        return np.moveaxis(stacks, -1, 1).reshape(-1, *self.shape)

    def planes(self, frames: Array) -> Array:
        """View ``(..., *frame_shape)`` as ``(..., channels, height, width)``."""
        if len(self.frame_shape) == 2:
            return frames[..., None, :, :]
        return np.moveaxis(frames, -1, -3) if self.channels_last else frames


def _is_image(space: Space) -> bool:
    if not isinstance(space, spaces.Box) or not 2 <= len(space.shape) <= 4:
        return False
    sides = sorted(space.shape)[-2:]
    return sides[0] > 4 and (space.dtype == np.uint8 or (sides[0] >= 16 and space.is_bounded()))


@dataclass(frozen=True)
class Task:
    """An environment's spaces, and the arguments of ``make_env`` that made it."""

    observation_space: Space
    action_space: Space
    name: str | None = None
    options: Json = field(default_factory=dict)
    #: True for the arcade games, whose frames do not show that an episode is about to end.
    arcade: bool = False
    time_limit: int | None = None

    @classmethod
    def of(cls, env: "AnyEnv | Task") -> "Task":
        """Read a single or a vector environment."""
        if isinstance(env, Task):
            return env
        if isinstance(env, gym.vector.VectorEnv):
            observations, actions = env.single_observation_space, env.single_action_space
        elif isinstance(env, gym.Env):
            observations, actions = env.observation_space, env.action_space
        else:
            raise TypeError(f"Expected a Gymnasium environment, got {env!r}. See irlkit.make_env.")
        if isinstance(actions, spaces.Dict):
            raise TypeError(f"Actions must be Discrete, MultiDiscrete or Box, not {actions}.")
        space_to_json(observations), space_to_json(actions)
        made: dict[str, Any] = env.metadata.get("irlkit", {})
        spec = env.spec or next((e.spec for e in getattr(env.unwrapped, "envs", ())), None)
        return cls(
            observations,
            actions,
            made.get("name", spec and spec.id),
            made.get("options", {}),
            made.get("arcade", False),
            made.get("time_limit", spec and spec.max_episode_steps),
        )

    @cached_property
    def layout(self) -> Layout:
        """How observations divide into frames."""
        return Layout.of(self.observation_space, stacked="stack" in self.options)

    @cached_property
    def pixels(self) -> bool:
        """Whether observations are images."""
        return self.layout.image is not None

    @property
    def small_pixels(self) -> bool:
        """Whether observations are images of at most 48×48, as gridworlds give."""
        image = self.layout.image
        return image is not None and image[1] * image[2] <= 48 * 48

    @staticmethod
    def behind(thing: object) -> "Task | None":
        """The task that a policy, a reward or an encoder was made for, if it says."""
        task = getattr(thing, "task", None)
        return task if isinstance(task, Task) else None

    def admit(self, thing: object, what: str) -> None:
        """Raise ``ValueError`` if ``thing`` says that it was made for other spaces than these."""
        if made_for := Task.behind(thing):
            made_for.require_same_spaces(self, what)

    def require_same_spaces(self, other: "Task", what: str) -> None:
        """Raise ``ValueError`` unless ``what``, made for this task, also fits ``other``."""
        for kind, mine, theirs in (
            ("observations", self.observation_space, other.observation_space),
            ("actions", self.action_space, other.action_space),
        ):
            if not _same_form(mine, theirs):
                made = f" ({self.name}, options {self.options})" if self.name else ""
                raise ValueError(
                    f"{what} was made for {kind} {mine}{made}, but the environment has {theirs}."
                )

    def to_json(self) -> Json:
        """Plain values, from which :meth:`from_json` rebuilds the task."""
        return {
            "observation_space": space_to_json(self.observation_space),
            "action_space": space_to_json(self.action_space),
            "name": self.name,
            "options": self.options,
            "arcade": self.arcade,
            "time_limit": self.time_limit,
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        """Invert :meth:`to_json`. Other keys, such as a run's record has, are passed over."""
        plain: Json = {f.name: data[f.name] for f in fields(cls)}
        parsed: Json = {
            key: space_from_json(data[key]) for key in ("observation_space", "action_space")
        }
        return cls(**plain | parsed)


def _same_form(a: Space, b: Space) -> bool:
    if isinstance(a, spaces.Dict) and isinstance(b, spaces.Dict):
        return set(a) == set(b) and all(_same_form(a[key], b[key]) for key in a)
    if isinstance(a, spaces.Box) and isinstance(b, spaces.Box):
        # Bounds may differ: a reward is meant to carry over to other dynamics.
        return a.shape == b.shape and a.low.dtype.kind == b.low.dtype.kind
    return a == b
