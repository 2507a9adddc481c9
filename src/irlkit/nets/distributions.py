"""Action distributions. Each reads its parameters from the rows of one tensor."""

import math

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.special import log_ndtr

from irlkit.core.types import Array, Space
from irlkit.nets.inputs import to_tensor

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Distribution(nn.Module):
    """π(·|s) over an action space, given ``(batch, size)`` network outputs."""

    size: int

    def choose(self, outputs: Tensor, rng: np.random.Generator | None) -> Array:
        """Sample actions with ``rng``, or take the most likely ones if it is None."""
        raise NotImplementedError

    def prepare(self, actions: Array, device: torch.device) -> Tensor:
        """Bring the environment's actions to the form that ``forward`` takes."""
        raise NotImplementedError

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """log π(a|s) for each row, and the mean entropy."""
        raise NotImplementedError


class Categorical(Distribution):
    """A softmax for a Discrete space, or one for each entry of a MultiDiscrete."""

    def __init__(self, space: spaces.Discrete[np.integer] | spaces.MultiDiscrete) -> None:
        super().__init__()
        self.space = space
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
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
        # With the batch as the last axis, the softmax is vectorised however few actions there are.
        if len(self.counts) == 1:
            logs = outputs.T.log_softmax(0)
        else:
            logs = torch.cat([part.log_softmax(0) for part in outputs.T.split(self.counts)])
        return logs.gather(0, actions.T).sum(0), (logs.exp() * logs).sum() / -len(outputs)


class ClippedNormal(Distribution):
    """A Gaussian whose samples are clipped to a Box, with the bounds mapped to ±1.

    An action on a bound has the probability of the whole tail beyond it (Fujita and Maeda 2018).
    The entropy is that of the Gaussian before clipping.
    """

    edges: Tensor

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self.space = space
        self.low, self.high = (b.ravel().astype(np.float64) for b in (space.low, space.high))
        self.size = len(self.low)
        bounded = np.isfinite(self.low) & np.isfinite(self.high) & (self.low < self.high)
        low, high = np.where(bounded, self.low, -1), np.where(bounded, self.high, 1)
        self.centre, self.radius = (high + low) / 2, (high - low) / 2
        self.log_radius = float(np.log(self.radius).sum())
        self.log_std = nn.Parameter(torch.full((self.size,), -0.5))
        edges = np.stack([self._unit(self.low), self._unit(self.high), np.log(self.radius)])
        self.register_buffer("edges", torch.tensor(edges, dtype=torch.float32), persistent=False)

    def choose(self, outputs: Tensor, rng: np.random.Generator | None) -> Array:
        x = outputs.numpy(force=True)
        if rng:
            x = x + np.exp(self.log_std.numpy(force=True)) * rng.standard_normal(x.shape)
        actions: Array = np.clip(self.centre + self.radius * x, self.low, self.high)
        return actions.astype(self.space.dtype).reshape(len(x), *self.space.shape)

    def prepare(self, actions: Array, device: torch.device) -> Tensor:
        return to_tensor(self._unit(actions.reshape(len(actions), self.size)), device)

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        low, high, log_radius = self.edges
        z = (actions.clamp(low, high) - outputs) * torch.exp(-self.log_std)
        density = -0.5 * z.square() - (self.log_std + log_radius + HALF_LOG_2PI)
        below, above = actions <= low, actions >= high
        logs = torch.where(below | above, log_ndtr(torch.where(below, z, -z)), density)
        entropy = self.log_std.sum() + self.log_radius + self.size * (0.5 + HALF_LOG_2PI)
        return logs.sum(1), entropy

    def _unit(self, actions: Array) -> Array:
        return ((actions - self.centre) / self.radius).astype(np.float32)  # type: ignore[no-any-return]


def make_distribution(space: Space) -> Distribution:
    """The distribution that suits ``space``."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Categorical(space)
    if isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
        return ClippedNormal(space)
    raise TypeError(f"Actions must be Discrete, MultiDiscrete or a Box of floats, not {space}.")
