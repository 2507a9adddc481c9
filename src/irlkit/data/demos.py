"""Demonstrations: whole episodes, with each frame stored once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, overload

import numpy as np

from irlkit.core.spaces import as_actions, as_batch
from irlkit.core.task import Layout, Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json
from irlkit.storage.files import fingerprint
from irlkit.storage.memory import allocate


@dataclass(frozen=True, eq=False)
class Episode:
    """T steps. ``len`` gives T."""

    #: T + 1 observations, in the environment's form. Those of a Dict space are a structured array.
    observations: Array
    actions: Array | None = None
    rewards: Array | None = None
    #: True if the task ended it; False for a time-out or a recording that just stops.
    terminated: bool = False

    def __len__(self) -> int:
        return len(self.observations) - 1


@dataclass(frozen=True)
class _Packed:
    """Episodes end to end. Observation t of an episode starts ``t * stride`` frames into it."""

    frames: Array
    stride: int
    lengths: Array
    terminated: Array
    actions: Array | None
    rewards: Array | None


class Demos(Sequence[Episode]):
    """A sequence of episodes, with ``len`` and slices.

    Given ``env``, the episodes are checked against its spaces, and stacked frames are stored once.
    """

    kind = "demos"

    def __init__(self, episodes: Iterable[Episode], env: AnyEnv | Task | None = None) -> None:
        task = None if env is None else Task.of(env)
        checked = [_check(episode, i, task) for i, episode in enumerate(episodes)]
        if not checked:
            raise ValueError("There are no episodes.")
        shapes = {episode.observations.shape[1:] for episode in checked}
        if len(shapes) > 1:
            raise ValueError(f"The episodes' observations differ in shape: {sorted(shapes)}.")
        self._adopt(task, _pack(checked, _layout(task, shapes.pop())))

    def _adopt(self, task: Task | None, packed: _Packed) -> Self:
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

    def _part(self, start: int, stop: int) -> _Packed:
        data, steps = self._data, slice(*self._step_starts[[start, stop]])
        return _Packed(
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
        if self.task is None or self.layout != task.layout:
            return type(self)(self, task)
        self.task.require_same_spaces(task, "This set of demonstrations")
        return self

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
        return object.__new__(cls)._adopt(task, _Packed(**state["episodes"]))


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


def _check(episode: Episode, number: int, task: Task | None) -> Episode:
    try:
        obs = episode.observations
        obs = as_batch(task.observation_space, obs) if task else np.asarray(obs)
        steps = len(obs) - 1
        if steps < 1:
            raise ValueError("It has no steps; an episode needs at least 2 observations.")
        if obs.dtype.kind == "f" and not (finite := np.isfinite(obs)).all():
            raise ValueError(f"Observation {np.argwhere(~finite)[0, 0]} holds NaN or infinity.")
        actions, rewards = (
            None if x is None else np.asarray(x) for x in (episode.actions, episode.rewards)
        )
        for name, values in (("actions", actions), ("rewards", rewards)):
            if values is not None and len(values) != steps:
                raise ValueError(f"{len(obs)} observations need {steps} {name}, not {len(values)}.")
        if task and actions is not None:
            actions = as_actions(task.action_space, actions, steps)
    except ValueError as error:
        raise ValueError(f"Episode {number}: {error}") from None
    return replace(episode, observations=obs, actions=actions, rewards=rewards)


def _pack(episodes: list[Episode], layout: Layout) -> _Packed:
    stacks = [layout.split(episode.observations) for episode in episodes]
    sliding = all(s.strides[0] == s.strides[1] or (s[1:, :-1] == s[:-1, 1:]).all() for s in stacks)
    stride = 1 if sliding else layout.stack
    lengths = np.array([len(episode) for episode in episodes], np.int64)
    count = int(lengths.sum()) * stride + len(episodes) * layout.stack
    frames = allocate((count, *layout.frame_shape), stacks[0].dtype)
    start = 0
    for s in stacks:
        for part in (s[0], s[1:, -stride:].reshape(-1, *layout.frame_shape)):
            frames[start : start + len(part)] = part
            start += len(part)
    columns: list[Array | None] = []
    for name in ("actions", "rewards"):
        present = [x for episode in episodes if (x := getattr(episode, name)) is not None]
        if 0 < len(present) < len(episodes):
            raise ValueError(f"Only {len(present)} of the {len(episodes)} episodes have {name}.")
        columns.append(np.concatenate(present) if present else None)
    terminated = np.array([episode.terminated for episode in episodes], bool)
    return _Packed(frames, stride, lengths, terminated, *columns)
