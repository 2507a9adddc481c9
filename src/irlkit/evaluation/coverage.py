"""The transitions on which two rewards are compared."""

from dataclasses import replace

import numpy as np

from irlkit.core.protocols import Reward
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array
from irlkit.evaluation.scoring import flat, step_rewards

#: Wider observations are projected at random to this many features, which about keeps distances.
FEATURES = 64


class Coverage:
    """Steps whose distinct observations are numbered, so that they can be paired anew."""

    def __init__(self, batch: Transitions, task: Task) -> None:
        self.batch, self.task = batch.compact(), task
        index = np.concatenate([self.batch.index, self.batch.next_index])
        seen: dict[bytes, int] = {}
        numbers = [seen.setdefault(self.batch.frames[i].tobytes(), len(seen)) for i in index]
        #: ``(states, stack)``: the frames of each distinct observation.
        self.states = index[np.unique(numbers, return_index=True)[1]]
        #: Each step's state before and after, and the number of its action.
        self.before, self.after = np.reshape(numbers, (2, -1))
        self.actions = np.zeros(len(batch), int)
        if batch.actions is not None:
            self.actions = np.unique(flat(batch.actions), axis=0, return_inverse=True)[1].ravel()

    def __len__(self) -> int:
        return len(self.batch)

    def rewards(self, reward: Reward, before: Array, rows: Array, after: Array) -> Array:
        """R(s, a, s′) for numbered states and the actions of ``rows``. No step terminates."""
        before, rows, after = np.broadcast_arrays(before, rows, after)
        if getattr(reward, "state_only", False):
            states = np.arange(len(self.states))
            return self._score(reward, states, np.zeros_like(states), states)[before]
        return self._score(reward, before.ravel(), rows.ravel(), after.ravel()).reshape(rows.shape)

    def features(self, rng: np.random.Generator) -> Array:
        """``(states, features)``, in which near rows are alike: pixels, or standardised values."""
        x: Array = flat(self.batch.frames)[self.states].reshape(len(self.states), -1)
        x = x[:, (x != x[0]).any(axis=0)].astype(np.float32)
        x -= x.mean(axis=0)
        if not self.task.pixels:
            x /= x.std(axis=0) + np.finfo(np.float32).tiny
        if x.shape[1] > FEATURES:
            x = x @ rng.standard_normal((x.shape[1], FEATURES), np.float32)
        return x

    def _score(self, reward: Reward, before: Array, rows: Array, after: Array) -> Array:
        steps = replace(
            self.batch.take(rows),
            index=self.states[before],
            next_index=self.states[after],
            terminated=np.zeros(len(rows), bool),
        )
        return step_rewards(reward, steps)
