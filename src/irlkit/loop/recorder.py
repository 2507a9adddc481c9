"""Gathers the steps of a vector environment into ``Transitions``, storing each frame once."""

import numpy as np

from irlkit.core.task import Layout
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array
from irlkit.loop.stepper import Step


class Recorder:
    """Records from the observations ``obs`` onwards."""

    def __init__(self, layout: Layout, obs: Array) -> None:
        self.layout = layout
        self._frames: list[Array] = []
        self._count = 0
        self._rows: list[tuple[Array, ...]] = []
        self._extras: list[dict[str, Array]] = []
        self._stacks = layout.split(obs)
        self._index = self._store(self._stacks)

    def add(self, actions: Array, extras: dict[str, Array], step: Step, obs: Array) -> None:
        """Record a step, after which the environments show ``obs``."""
        stacks = self.layout.split(step.next_obs)
        if self.layout.stack == 1:
            index = self._store(stacks)
        else:
            index = np.concatenate([self._index[:, 1:], self._store(stacks[:, -1:])], axis=1)
            # Checked, not assumed: the planes of a user's images need not be a sliding window.
            fresh = (stacks[:, :-1] != self._stacks[:, 1:]).reshape(len(obs), -1).any(axis=1)
            if fresh.any():
                index[fresh, :-1] = self._store(stacks[fresh, :-1])
        self._rows.append((self._index, index, actions, *step[1:]))
        self._extras.append(extras)
        self._stacks, self._index = self.layout.split(obs), index
        if obs is not step.next_obs:
            done = step.terminated | step.truncated
            self._index = index.copy()
            self._index[done] = self._store(self._stacks[done])

    def finish(self) -> Transitions:
        """The real steps: all of the first environment's, then the second's, and so on."""
        *columns, real = (
            np.array(column).swapaxes(0, 1) for column in zip(*self._rows, strict=True)
        )
        index, next_index, actions, rewards, terminated, truncated = columns
        last = terminated | truncated
        last[:, -1] = True
        return Transitions(
            frames=np.concatenate(self._frames),
            index=index[real],
            next_index=next_index[real],
            shape=self.layout.shape,
            actions=actions[real],
            rewards=rewards[real].astype(np.float32),
            terminated=terminated[real],
            truncated=truncated[real],
            last=last[real],
            extras={k: np.stack([e[k] for e in self._extras], 1)[real] for k in self._extras[0]},
        )

    def _store(self, stacks: Array) -> Array:
        frames = stacks.reshape(-1, *self.layout.frame_shape)
        self._frames.append(frames)
        self._count += len(frames)
        return np.arange(self._count - len(frames), self._count).reshape(stacks.shape[:2])
