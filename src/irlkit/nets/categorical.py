"""Distributions over discrete actions."""

import math
from collections.abc import Callable

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from irlkit.core.spaces import Listed, choices
from irlkit.core.types import Array
from irlkit.nets.distributions import Distribution
from irlkit.nets.inputs import to_tensor

MAX_COMBINATIONS = 4096


class Categorical(Distribution):
    """A softmax for a Discrete space, or one for each entry of a MultiDiscrete."""

    def __init__(self, space: Listed) -> None:
        super().__init__()
        self.space = space
        counts = choices(space).ravel()
        self.counts: list[int] = counts.tolist()
        self.starts = np.cumsum(counts) - counts
        self.size = sum(self.counts)

    def choose(self, outputs: Tensor, rng: np.random.Generator | None) -> Array:
        logits = outputs.numpy(force=True)
        if rng:
            logits = logits + rng.gumbel(size=logits.shape)
        if isinstance(self.space, spaces.Discrete):
            return np.asarray(logits.argmax(axis=1) + self.space.start, self.space.dtype)
        picks = np.stack([part.argmax(axis=1) for part in np.split(logits, self.starts[1:], 1)], 1)
        return np.asarray(picks.reshape(-1, *self.space.shape) + self.space.start, self.space.dtype)

    def prepare(self, actions: Array, device: torch.device) -> Tensor:
        columns = (actions - self.space.start).reshape(len(actions), len(self.counts)) + self.starts
        return to_tensor(columns.astype(np.int64), device)

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        logs = self._logs(outputs)
        return logs.gather(0, actions.T).sum(0), (logs.exp() * logs).sum() / -len(outputs)

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        logs = self._logs(old)
        return (logs.exp() * (logs - self._logs(new))).sum() / len(old)

    def metric(self, statistics: Tensor) -> Callable[[Tensor], Tensor]:
        chances = self._logs(statistics).exp().split(self.counts)

        def product(v: Tensor) -> Tensor:
            pairs = zip(chances, v.T.split(self.counts), strict=True)
            return torch.cat([p * (x - (p * x).sum(0)) for p, x in pairs]).T

        return product

    def _logs(self, outputs: Tensor) -> Tensor:
        # With the batch as the last axis, the softmax is vectorised however few actions there are.
        if len(self.counts) == 1:
            return outputs.T.log_softmax(0)
        return torch.cat([part.log_softmax(0) for part in outputs.T.split(self.counts)])


class Boltzmann(Categorical):
    """One softmax of outputs / temperature, over every combination of a MultiDiscrete's entries."""

    temperature: Tensor

    def __init__(self, space: Listed) -> None:
        entries = choices(space).ravel().tolist()
        if (size := math.prod(entries)) > MAX_COMBINATIONS and len(entries) > 1:
            raise ValueError(
                f"{space} has {size:,} combinations, and this learner needs a value for each. "
                f"It takes up to {MAX_COMBINATIONS:,}; irlkit.PPO has no such limit."
            )
        super().__init__(spaces.Discrete(size))
        self.actions, self.entries = space, entries
        self.register_buffer("temperature", torch.ones(()))

    def choose(self, outputs: Tensor, rng: np.random.Generator | None) -> Array:
        values = outputs.numpy(force=True)
        if rng:
            values = values + float(self.temperature) * rng.gumbel(size=values.shape)
        return self.to_actions(values.argmax(axis=1))

    def to_actions(self, picks: Array) -> Array:
        """The actions with the given numbers."""
        space = self.actions
        if isinstance(space, spaces.MultiDiscrete):
            picks = np.stack(np.unravel_index(picks, self.entries), 1).reshape(-1, *space.shape)
        return np.asarray(picks + space.start, space.dtype)

    def prepare(self, actions: Array, device: torch.device) -> Tensor:
        entries = (actions - self.actions.start).reshape(len(actions), len(self.entries))
        numbers = np.ravel_multi_index(tuple(entries.T), self.entries)
        return to_tensor(np.reshape(numbers, (-1, 1)), device)

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(outputs / self.temperature, actions)
