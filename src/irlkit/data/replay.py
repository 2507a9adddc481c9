"""A ring buffer of experience, and contiguous segments drawn from experience."""

from collections import deque
from typing import NamedTuple

import numpy as np

from irlkit.core.protocols import RewardView
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Json
from irlkit.storage.memory import allocate

PER_FRAME = ("frames", "codes")
PER_STEP = ("index", "next_index", "actions", "rewards", "terminated", "truncated", "last")


class Replay:
    """Holds the latest batches, up to ``capacity`` steps, with each frame stored once."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._arrays: dict[str, Array] = {}
        self._shape: tuple[int, ...] = ()
        #: Steps and frames written in all, as they stood before each batch that is still held.
        self._marks: deque[tuple[int, int]] = deque()
        self._steps = self._frames = 0

    def __len__(self) -> int:
        return self._steps - self._marks[0][0] if self._marks else 0

    def add(self, batch: Transitions) -> None:
        """Append ``batch``, dropping the oldest batches to make room."""
        steps, frames = len(batch), len(batch.frames)
        if not steps:
            return
        if not self._arrays or steps > self._size("last") or frames > self._size("frames"):
            self._allocate(batch)
        step_room, frame_room = self._size("last"), self._size("frames")
        self._marks.append((self._steps, self._frames))
        rows = np.arange(self._steps, self._steps + steps) % step_room
        slots = np.arange(self._frames, self._frames + frames) % frame_room
        self._steps, self._frames = self._steps + steps, self._frames + frames
        while len(self) > step_room or self._frames - self._marks[0][1] > frame_room:
            self._marks.popleft()
        moved = {"index": slots[batch.index], "next_index": slots[batch.next_index]}
        for name, array in self._arrays.items():
            array[slots if name in PER_FRAME else rows] = moved.get(name, getattr(batch, name))

    @property
    def written(self) -> int:
        """The steps that have been added, those since dropped included."""
        return self._steps

    @property
    def data(self) -> Transitions:
        """The storage. Only the rows that :meth:`rows` gives are in use."""
        fields: Json = {"actions": None, "rewards": None, **self._arrays}
        return Transitions(shape=self._shape, **fields)

    def rows(self, count: int, rng: np.random.Generator) -> Array:
        """Row numbers of ``data``, drawn uniformly with replacement."""
        return rng.integers(self._marks[0][0], self._steps, count) % self._size("last")

    def latest(self, count: int) -> Transitions:
        """A copy of the last ``count`` steps, or of all if there are fewer, oldest first."""
        rows = np.arange(self._steps - min(count, len(self)), self._steps) % self._size("last")
        return self.data.take(rows).compact()

    def _size(self, name: str) -> int:
        return len(self._arrays[name])

    def _allocate(self, batch: Transitions) -> None:
        steps = max(self.capacity, len(batch))
        # Resets and the starts of batches add frames, so their share is read off the first batch.
        frames = int(1.1 * len(batch.frames) * (steps / len(batch) + 1))
        self._shape, self._steps, self._frames = batch.shape, 0, 0
        self._marks.clear()
        self._arrays = {
            name: allocate((frames if name in PER_FRAME else steps, *x.shape[1:]), x.dtype)
            for name in (*PER_FRAME, *PER_STEP)
            if (x := getattr(batch, name)) is not None
        }

    def state_dict(self) -> Json:
        """The part of the storage that has been written."""
        return {
            "arrays": {
                name: [len(x), x[: self._frames if name in PER_FRAME else self._steps]]
                for name, x in self._arrays.items()
            },
            "marks": np.array(self._marks, np.int64),
            "counts": [self.capacity, self._steps, self._frames],
            "shape": self._shape,
        }

    def load_state_dict(self, state: Json) -> None:
        """Continue from a ``state_dict``."""
        self._arrays = {}
        for name, (size, written) in state["arrays"].items():
            self._arrays[name] = allocate((size, *written.shape[1:]), written.dtype)
            self._arrays[name][: len(written)] = written
        self._marks = deque((steps, frames) for steps, frames in state["marks"].tolist())
        self.capacity, self._steps, self._frames = state["counts"]
        self._shape = tuple(state["shape"])


class Segments(NamedTuple):
    """Runs of consecutive steps. Each array is ``(segments, length)``."""

    rows: Array
    #: False after the episode or the recording has ended. Those rows repeat the last real one.
    real: Array
    #: True after the episode has terminated.
    absorbed: Array


def segments(data: Transitions, starts: Array, length: int, count: int) -> Segments:
    """``count`` segments that begin at some of ``starts``, preferring those not cut short."""
    rows = (starts[:, None] + np.arange(length)) % len(data)
    real = _until_first(data.last[rows].astype(bool))
    absorbed = ~real & (data.terminated[rows] & real).any(axis=1, keepdims=True)
    chosen = np.argsort(~(real | absorbed)[:, -1], kind="stable")[:count]
    rows = (starts[:, None] + real.cumsum(axis=1) - 1) % len(data)
    return Segments(rows[chosen], real[chosen], absorbed[chosen])


class Sample(NamedTuple):
    """Steps with the parts of their targets: ``returns + discounts * V(next_obs)``."""

    obs: Array
    actions: Array
    returns: Array
    next_obs: Array
    discounts: Array


def n_step_sample(
    data: Transitions, starts: Array, n: int, gamma: float, view: RewardView | None = None
) -> Sample:
    """Σ_k γ^k r[t+k] over up to ``n`` steps from each of ``starts``, as ``view`` shows them.

    A sum that meets a time-out or the end of the recording bootstraps from there. The view is
    called once, and decides which steps are terminations.
    """
    rows, real = starts[:, None], np.ones((len(starts), 1), bool)
    if n > 1:
        rows = (rows + np.arange(n)) % len(data)
        real = _until_first(data.last[rows])
    if view:
        data = view(data.take(rows[real]))
        rows = real.cumsum().reshape(real.shape) - 1
    if data.actions is None:
        raise ValueError("Off-policy learning needs actions, and this experience has none.")
    rewards = np.full(len(data), np.nan) if data.rewards is None else data.rewards
    first = final = rows[:, 0]
    returns, powers = rewards[first], np.float32(gamma)
    if n > 1:
        real &= _until_first(data.terminated[rows])
        lengths = real.sum(axis=1)
        final, powers = (first + lengths - 1) % len(data), (gamma**lengths).astype(np.float32)
        returns = (np.where(real, rewards[rows], 0) * gamma ** np.arange(n)).sum(axis=1)
    if np.isnan(returns).any():
        raise ValueError("Some of this experience has no rewards, and no view gives it any.")
    returns, discounts = returns.astype(np.float32), ~data.terminated[final] * powers
    return Sample(data.obs(first), data.actions[first], returns, data.next_obs(final), discounts)


def _until_first(flags: Array) -> Array:
    """True along each row up to its first flag, that one included."""
    return np.equal(flags.cumsum(axis=1), flags)  # type: ignore[no-any-return]
