"""Action distributions. Each reads its parameters from the rows of one tensor."""

import math
from collections.abc import Callable

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.special import log_ndtr

from irlkit.core.types import Array, Space
from irlkit.nets.inputs import to_tensor

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
LOG_STD_RANGE = (-10.0, 2.0)
#: How near to a bound, at ±1, a squashed Gaussian takes an action to be at most.
INSIDE = 1 - 1e-5
MAX_COMBINATIONS = 4096


class Distribution(nn.Module):
    """π(·|s) over an action space, given ``(batch, size)`` network outputs."""

    size: int

    def choose(self, outputs: Tensor, rng: np.random.Generator | None) -> Array:
        """Sample actions with ``rng``, or take the most likely ones if it is None."""
        raise NotImplementedError

    def uniform(self, count: int, rng: np.random.Generator) -> Array:
        """Actions drawn uniformly, which off-policy learners explore with."""
        raise NotImplementedError

    def prepare(self, actions: Array, device: torch.device) -> Tensor:
        """Bring the environment's actions to the form that ``forward`` takes."""
        raise NotImplementedError

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """log π(a|s) for each row, and the mean entropy."""
        raise NotImplementedError

    def statistics(self, outputs: Tensor) -> Tensor:
        """All that π(·|s) depends on, in a row for each state: what ``kl`` and ``metric`` read."""
        return outputs

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        """The mean of KL(old ‖ new)."""
        raise NotImplementedError

    def metric(self, statistics: Tensor) -> Callable[[Tensor], Tensor]:
        """Multiplies each row by the Fisher matrix of its state: the Hessian of the KL."""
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

    def __init__(self, space: spaces.Discrete[np.integer] | spaces.MultiDiscrete) -> None:
        entries = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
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

    def uniform(self, count: int, rng: np.random.Generator) -> Array:
        return self.to_actions(rng.integers(self.size, size=count))

    def to_actions(self, picks: Array) -> Array:
        """The actions with the given numbers."""
        space = self.actions
        if isinstance(space, spaces.MultiDiscrete):
            picks = np.stack(np.unravel_index(picks, self.entries), 1).reshape(-1, *space.shape)
        return np.asarray(picks + space.start, space.dtype)

    def prepare(self, actions: Array, device: torch.device) -> Tensor:
        entries = (actions - self.actions.start).reshape(len(actions), len(self.entries))
        return to_tensor(np.ravel_multi_index(tuple(entries.T), self.entries)[:, None], device)

    def forward(self, outputs: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(outputs / self.temperature, actions)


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

    def uniform(self, count: int, rng: np.random.Generator) -> Array:
        return self.to_actions(rng.uniform(-1, 1, (count, len(self.low))))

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


def make_distribution(space: Space) -> Distribution:
    """The distribution that suits ``space``."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Categorical(space)
    if isinstance(space, spaces.Box) and space.low.dtype.kind == "f":
        return ClippedNormal(space)
    raise TypeError(f"Actions must be Discrete, MultiDiscrete or a Box of floats, not {space}.")
