"""Distributions over continuous actions."""

import math
from collections.abc import Callable

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.special import log_ndtr

from irlkit.core.types import Array
from irlkit.nets.distributions import Distribution
from irlkit.nets.inputs import to_tensor

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
LOG_STD_RANGE = (-10.0, 2.0)
#: How near to a bound, at ±1, a squashed Gaussian takes an action to be at most.
INSIDE = 1 - 1e-5


class OverBox(Distribution):
    """A distribution that works in units in which a Box's bounds are ±1."""

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self.space = space
        self.low, self.high = (b.ravel().astype(np.float64) for b in (space.low, space.high))
        self.size = len(self.low)
        bounded = np.isfinite(self.low) & np.isfinite(self.high) & (self.low < self.high)
        low, high = np.where(bounded, self.low, -1), np.where(bounded, self.high, 1)
        self.centre, self.radius = (high + low) / 2, (high - low) / 2
        self.log_radius = float(np.log(self.radius).sum())

    def to_actions(self, x: Array) -> Array:
        """The actions at ``x`` in those units, clipped to the Box."""
        actions: Array = np.clip(self.centre + self.radius * x, self.low, self.high)
        return actions.astype(self.space.dtype).reshape(len(x), *self.space.shape)

    def prepare(self, actions: Array, device: torch.device) -> Tensor:
        return to_tensor(self._unit(actions.reshape(len(actions), len(self.low))), device)

    def _unit(self, actions: Array) -> Array:
        return ((actions - self.centre) / self.radius).astype(np.float32)  # type: ignore[no-any-return]


class ClippedNormal(OverBox):
    """A Gaussian whose samples are clipped to a Box, with the bounds mapped to ±1.

    An action on a bound has the probability of the whole tail beyond it (Fujita and Maeda 2018).
    The entropy and the KL are those of the Gaussian before clipping.
    """

    edges: Tensor

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space)
        self.log_std = nn.Parameter(torch.full((self.size,), -0.5))
        edges = np.stack([self._unit(self.low), self._unit(self.high), np.log(self.radius)])
        self.register_buffer("edges", torch.tensor(edges, dtype=torch.float32), persistent=False)

    def choose(self, outputs: Tensor, rng: np.random.Generator | None) -> Array:
        x = outputs.numpy(force=True)
        if rng:
            x = x + np.exp(self.log_std.numpy(force=True)) * rng.standard_normal(x.shape)
        return self.to_actions(x)

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        low, high, log_radius = self.edges
        z = (actions.clamp(low, high) - outputs) * torch.exp(-self.log_std)
        density = -0.5 * z.square() - (self.log_std + log_radius + HALF_LOG_2PI)
        below, above = actions <= low, actions >= high
        logs = torch.where(below | above, log_ndtr(torch.where(below, z, -z)), density)
        entropy = self.log_std.sum() + self.log_radius + self.size * (0.5 + HALF_LOG_2PI)
        return logs.sum(1), entropy

    def statistics(self, outputs: Tensor) -> Tensor:
        return torch.cat([outputs, self.log_std.expand_as(outputs)], 1)

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        (shift, growth), log_std = (old - new).chunk(2, 1), new.chunk(2, 1)[1]
        squares = (2 * growth).expm1() + (shift / log_std.exp()).square()
        return (0.5 * squares - growth).sum() / len(old)

    def metric(self, statistics: Tensor) -> Callable[[Tensor], Tensor]:
        precision = (-2 * statistics.chunk(2, 1)[1]).exp()
        return torch.cat([precision, torch.full_like(precision, 2)], 1).mul


class NoisyTanh(ClippedNormal):
    """The action tanh(outputs), with Gaussian noise where it is sampled."""

    def choose(self, outputs: Tensor, rng: np.random.Generator | None) -> Array:
        return super().choose(outputs.tanh(), rng)

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(outputs.tanh(), actions)


class SquashedNormal(OverBox):
    """a = tanh(μ + σε), with μ and σ from the outputs (Haarnoja et al. 2018, appendix C).

    Without sampling, the action is tanh μ. The entropy is estimated from the given actions.
    """

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space)
        self.size *= 2

    def choose(self, outputs: Tensor, rng: np.random.Generator | None) -> Array:
        mean, log_std = (part.numpy(force=True) for part in self._parameters_of(outputs))
        if rng:
            mean = mean + np.exp(log_std) * rng.standard_normal(mean.shape)
        return self.to_actions(np.tanh(mean))

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = self._parameters_of(outputs)
        # Other policies do act on the bounds, where this density has no finite logarithm.
        actions = actions.clamp(-INSIDE, INSIDE)
        noise = (actions.atanh() - mean) / log_std.exp()
        logs = _squashed_log_density(noise, log_std, actions) - self.log_radius
        return logs, -logs.mean()

    def draw(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The actions that ``noise`` gives, their log π in units of ±1, and log σ."""
        mean, log_std = self._parameters_of(outputs)
        actions = torch.addcmul(mean, log_std.exp(), noise).tanh_()
        return actions, _squashed_log_density(noise, log_std, actions), log_std

    def gradient(
        self, noise: Tensor, actions: Tensor, log_std: Tensor, slope: Tensor, weight: float
    ) -> Tensor:
        """The outputs' gradient of f(a) + weight · log π(a) for a draw, given ∂f/∂a."""
        of_mean = torch.addcmul(slope, slope, actions.square(), value=-1)
        of_mean.add_(actions, alpha=2 * weight)
        of_log_std = log_std.exp().mul_(noise).mul_(of_mean).sub_(weight)
        # At a bound of log σ, only a gradient that leads back inside is kept.
        low, high = LOG_STD_RANGE
        of_log_std.masked_fill_(log_std == torch.where(of_log_std > 0, low, high), 0)
        return torch.cat([of_mean, of_log_std], 1)

    def _parameters_of(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, spread = outputs.chunk(2, 1)
        return mean, spread.clamp(*LOG_STD_RANGE)


def _squashed_log_density(noise: Tensor, log_std: Tensor, actions: Tensor) -> Tensor:
    logs = torch.rsub(actions.square(), 1 + 1e-6).log_().add_(log_std)
    return torch.rsub(logs.addcmul_(noise, noise, value=0.5).sum(1), -HALF_LOG_2PI * noise.shape[1])
