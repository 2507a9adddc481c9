"""Demonstrations: whole episodes, with each frame stored once."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self, overload

import numpy as np

from irlkit.core.task import Layout, Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json
from irlkit.data.arrays.columns import from_arrays
from irlkit.data.episode import Episode
from irlkit.data.images import game_of, masked_pixels
from irlkit.data.packing import Packed, check_episode, pack
from irlkit.storage.files import fingerprint


class Demos(Sequence[Episode]):
    """A sequence of episodes, with ``len`` and slices.

    Given ``env``, the episodes are checked against its spaces and brought to its form, and stacked
    frames are stored once.
    """

    kind = "demos"

    def __init__(self, episodes: Iterable[Episode], env: AnyEnv | Task | None = None) -> None:
        task = None if env is None else Task.of(env)
        checked = [check_episode(episode, i, task) for i, episode in enumerate(episodes)]
        if not checked:
            raise ValueError("There are no episodes.")
        shapes = {episode.observations.shape[1:] for episode in checked}
        if len(shapes) > 1:
            raise ValueError(f"The episodes' observations differ in shape: {sorted(shapes)}.")
        self._adopt(task, pack(checked, task))

    @classmethod
    def from_arrays(
        cls,
        observations: Any,
        actions: Any = None,
        rewards: Any = None,
        *,
        env: AnyEnv | Task | None = None,
        **more: Any,
    ) -> Self:
        """Demonstrations from arrays with one row a step, or lists with one array an episode.

        ``more`` takes the other names that :func:`~irlkit.load_demos` reads in a file, such as
        ``next_observations``, ``terminated``, ``truncated`` and ``episode_ids``.
        """
        task = None if env is None else Task.of(env)
        named = {"observations": observations, "actions": actions, "rewards": rewards, **more}
        return cls.from_foreign(from_arrays(named, task), task)

    @classmethod
    def from_foreign(cls, episodes: Sequence[Episode], task: Task | None) -> Self:
        """Episodes from other software, which calls time-outs terminal and saves ints as floats."""
        if task:
            limit = 0 if game_of(task).timed else task.time_limit or math.inf
            episodes = [replace(e, terminated=e.terminated and len(e) < limit) for e in episodes]
        elif all(_are_choices(e.actions) for e in episodes):
            episodes = [replace(e, actions=np.ravel(e.actions).astype(np.int64)) for e in episodes]  # type: ignore[arg-type]
        return cls(episodes, task)

    def _adopt(self, task: Task | None, packed: Packed) -> Self:
        self.task, self._data = task, packed
        self.layout = _layout(task, packed.frames.shape[1:])
        sizes = packed.lengths * packed.stride + self.layout.stack
        self._frame_starts, self._step_starts = (
            np.concatenate([[0], np.cumsum(counts)]) for counts in (sizes, packed.lengths)
        )
        return self

    def __len__(self) -> int:
        return len(self._data.lengths)

    @overload
    def __getitem__(self, i: int) -> Episode: ...
    @overload
    def __getitem__(self, i: slice) -> Self: ...
    def __getitem__(self, i: int | slice) -> Episode | Self:
        chosen = range(len(self))[i]
        if isinstance(chosen, int):
            part = self._part(chosen, chosen + 1)
            observations = self.layout.windows(part.frames, part.stride)
            return Episode(observations, part.actions, part.rewards, bool(part.terminated[0]))
        if chosen.step != 1 and chosen:
            return type(self)([self[j] for j in chosen], self.task)
        start = chosen.start if chosen else 0
        return object.__new__(type(self))._adopt(self.task, self._part(start, start + len(chosen)))

    def _part(self, start: int, stop: int) -> Packed:
        data, steps = self._data, slice(*self._step_starts[[start, stop]])
        return Packed(
            data.frames[slice(*self._frame_starts[[start, stop]])],
            data.stride,
            data.lengths[start:stop],
            data.terminated[start:stop],
            None if data.actions is None else data.actions[steps],
            None if data.rewards is None else data.rewards[steps],
        )

    def __repr__(self) -> str:
        return f"Demos({len(self)} episodes, {self.steps} steps, observations {self.layout.shape})"

    @property
    def steps(self) -> int:
        """The number of steps in all episodes."""
        return int(self._step_starts[-1])

    @property
    def frames(self) -> Array:
        """Every single frame, unstacked."""
        return self._data.frames

    @property
    def has_actions(self) -> bool:
        """False for state-only demonstrations."""
        return self._data.actions is not None

    @property
    def returns(self) -> Array | None:
        """Each episode's sum of recorded rewards, or None if there are none."""
        if self._data.rewards is None:
            return None
        return np.add.reduceat(self._data.rewards.astype(np.float64), self._step_starts[:-1])

    def for_env(self, env: AnyEnv | Task) -> Self:
        """These demonstrations in the form of ``env``, or a ``ValueError`` that says why not."""
        task = Task.of(env)
        if not len(self):
            raise ValueError("There are no episodes in the demonstrations.")
        if self.task is None:
            return self.from_foreign(self, task)
        images = self.task.pixels and task.pixels
        # Images may be converted, which leaves the actions to compare.
        mine = replace(self.task, observation_space=task.observation_space) if images else self.task
        mine.require_same_spaces(task, "This set of demonstrations")
        if not images:
            return self
        had, wanted = masked_pixels(self.task), masked_pixels(task)
        if had.shape == wanted.shape and (had & ~wanted).any():
            warnings.warn(
                f"The demonstrations were recorded with mask={self.task.options['mask']}, which "
                "hides pixels that the environment shows. A reward can tell the two apart by "
                "that alone: add those boxes to the environment's mask.",
                stacklevel=2,
            )
        same = self.layout == task.layout and self.frames.dtype == task.observation_space.dtype
        return self if same and not (wanted & ~had).any() else type(self)(self, task)

    def transitions(self) -> Transitions:
        """All steps, sharing these frames. They carry no rewards, so no learner can read any."""
        data, ends = self._data, self._step_starts[1:] - 1
        offsets = self._frame_starts[:-1] - self._step_starts[:-1] * data.stride
        first = np.repeat(offsets, data.lengths) + np.arange(self.steps) * data.stride
        index = first[:, None] + np.arange(self.layout.stack)
        last, terminated = np.zeros((2, self.steps), bool)
        last[ends], terminated[ends] = True, data.terminated
        return Transitions(
            data.frames, index, index + data.stride, self.layout.shape, data.actions, None,
            terminated, last & ~terminated, last,
        )  # fmt: skip

    def fingerprint(self) -> str:
        """A checksum of all that a learner reads, which leaves out the rewards."""
        return fingerprint(vars(replace(self._data, rewards=None)))

    def to_state(self) -> Json:
        """What :func:`~irlkit.save` writes."""
        return {"task": self.task and self.task.to_json(), "episodes": vars(self._data)}

    @classmethod
    def from_state(cls, state: Json) -> Self:
        """Invert :meth:`to_state`."""
        task = Task.from_json(state["task"]) if state["task"] else None
        return object.__new__(cls)._adopt(task, Packed(**state["episodes"]))


def require_demos(demos: object, env: AnyEnv | Task) -> Demos:
    """What a learner does with the demonstrations that it is given."""
    if not isinstance(demos, Demos):
        raise TypeError(
            f"Expected Demos, got a {type(demos).__name__}. Make them with irlkit.collect_demos or "
            "irlkit.load_demos."
        )
    return demos.for_env(env)


def _layout(task: Task | None, shape: tuple[int, ...]) -> Layout:
    return task.layout if task else Layout(shape, shape)


def _are_choices(actions: Array | None) -> bool:
    if actions is None or actions.size != len(actions):
        return False
    return bool(((actions == np.rint(actions)) & (abs(actions) < 2.0**24)).all())
