"""The one container for experience: rollouts, replayed samples and demonstrations."""

from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np

from irlkit.core.types import Array


@dataclass(frozen=True)
class Transitions:
    """N steps. Consecutive rows are consecutive steps of one episode, except after ``last``.

    Each frame is stored once; an observation is a row of indices into ``frames``.
    """

    #: ``(F, *frame_shape)``.
    frames: Array
    #: ``(N, stack)`` indices of the frames before and after each step.
    index: Array
    next_index: Array
    #: The shape of one observation.
    shape: tuple[int, ...]
    actions: Array | None
    rewards: Array | None
    terminated: Array
    truncated: Array
    #: True where the next row does not continue this one: an episode or the recording ended.
    last: Array
    #: What the learner's ``act`` returned beside each action.
    extras: dict[str, Array] = field(default_factory=dict)
    #: ``(F, ...)``: a frozen encoder's output for each frame, once one has seen them.
    codes: Array | None = None

    @classmethod
    def empty(cls) -> Self:
        """No steps: what a learner with a horizon of 0 receives."""
        flags, index = np.zeros(0, bool), np.zeros((0, 1), np.int64)
        return cls(np.zeros(0), index, index, (), None, None, flags, flags, flags)

    def __len__(self) -> int:
        return len(self.index)

    def obs(self, rows: Array | slice = slice(None)) -> Array:
        """The observations before the chosen steps."""
        return self.frames[self.index[rows]].reshape(-1, *self.shape)

    def next_obs(self, rows: Array | slice = slice(None)) -> Array:
        """The observations after the chosen steps; at an episode's end, its real last one."""
        return self.frames[self.next_index[rows]].reshape(-1, *self.shape)

    def bounds(self) -> tuple[Array, Array]:
        """The first row and the length of each run of consecutive steps."""
        stops = np.flatnonzero(self.last) + 1
        lengths = np.diff(stops, prepend=0)
        return stops - lengths, lengths

    def take(self, rows: Array) -> Self:
        """The steps with the given row numbers, sharing these frames."""
        last = self.last[rows]
        last[:-1] |= rows[1:] != rows[:-1] + 1
        last[-1:] = True
        return type(self)(
            self.frames,
            self.index[rows],
            self.next_index[rows],
            self.shape,
            None if self.actions is None else self.actions[rows],
            None if self.rewards is None else self.rewards[rows],
            self.terminated[rows],
            self.truncated[rows],
            last,
            {name: values[rows] for name, values in self.extras.items()},
            self.codes,
        )

    def compact(self) -> Self:
        """The same steps, with only the frames that they use."""
        used, places = np.unique([self.index, self.next_index], return_inverse=True)
        index, next_index = places.reshape(2, *self.index.shape)
        codes = None if self.codes is None else self.codes[used]
        return replace(
            self, frames=self.frames[used], codes=codes, index=index, next_index=next_index
        )


#: Experience, and the numbers of some of its rows.
Chosen: TypeAlias = tuple[Transitions, Array]
