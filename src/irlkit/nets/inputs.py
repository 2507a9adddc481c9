"""From NumPy observations to centred, scaled network inputs."""

import math

import numpy as np
import torch
from einops import rearrange
from gymnasium import spaces
from torch import Tensor, nn

from irlkit.core.hardware import conv_dtype
from irlkit.core.spaces import choices, in_range, is_discrete
from irlkit.core.task import Layout
from irlkit.core.types import Array, Space

#: Grey levels per unit of input, which gives a typical sprite a contrast of 1 to 3.
CONTRAST = 48.0
#: Standardised inputs are held within this many deviations, and a deviation is at least ``TINY``.
MAX_SCORE, TINY = 10, 1e-6


def to_tensor(array: Array, device: torch.device | None = None) -> Tensor:
    """Share memory with ``array`` if it is contiguous and writeable, and otherwise copy it."""
    tensor = torch.from_numpy(array if array.flags.carray else array.copy())
    return tensor if device is None or device.type == "cpu" else tensor.to(device)


def median_frame(frames: Array) -> Array:
    """The per-pixel median of up to 255 evenly spaced frames: what stands still."""
    rows = np.linspace(0, len(frames) - 1, min(len(frames), 255)).astype(int)
    return np.median(frames[rows], axis=0).astype(np.float32)


class Moments(nn.Module):
    """A running mean and deviation, per feature."""

    mean: Tensor
    std: Tensor
    count: Tensor

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("std", torch.ones(shape))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))

    def update(self, x: Tensor, memory: float = math.inf) -> None:
        """Merge in a batch, as if at most ``memory`` samples had come before it."""
        seen = min(float(self.count), memory)
        share = len(x) / (seen + len(x))
        var, mean = torch.var_mean(x.to(self.mean), dim=0, correction=0)
        delta = mean - self.mean
        var = self.std.square().lerp(var, share) + share * (1 - share) * delta.square()
        self.mean.add_(share * delta)
        self.std.copy_(var.sqrt())
        self.count.fill_(seen + len(x))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / (self.std + TINY)


class Input(nn.Module):
    """Turns a batch of observations into a tensor of ``(batch, *shape)``."""

    shape: tuple[int, ...]

    def observe(self, frames: Array) -> None:
        """Update the statistics from single frames."""


class VectorInput(Input):
    """Standardises a Box, and turns discrete values into one-hot vectors."""

    def __init__(self, space: Space, normalise: bool = True) -> None:
        super().__init__()
        self.space = space
        self.shape = (spaces.flatdim(space),)
        self.normalise = normalise and isinstance(space, spaces.Box)
        self.moments = Moments(self.shape)

    def observe(self, frames: Array) -> None:
        if self.normalise:
            self.moments.update(self._flat(frames))

    def forward(self, obs: Array) -> Tensor:
        mean = (moments := self.moments).mean
        if not (self.normalise and mean.is_cpu):
            return self.standardise(self._flat(obs))
        x = flatten(self.space, obs)
        return to_tensor(standard_scores(x, mean.numpy(), moments.std.numpy()))

    def standardise(self, x: Tensor) -> Tensor:
        """Centre, scale and bound flattened observations."""
        return self.moments(x).clamp_(-MAX_SCORE, MAX_SCORE) if self.normalise else x

    def _flat(self, obs: Array) -> Tensor:
        return to_tensor(flatten(self.space, obs), self.moments.mean.device)


def standard_scores(x: Array, mean: Array, std: Array) -> Array:
    """:meth:`VectorInput.standardise` in NumPy, which gives the same bits sooner."""
    x = x - mean
    x /= std + TINY
    return np.minimum(np.maximum(x, -MAX_SCORE, out=x), MAX_SCORE, out=x)


def flatten(space: Space, batch: Array) -> Array:
    """A batch as float32 ``(batch, features)``, with discrete values one-hot."""
    if isinstance(space, spaces.Box) and batch.ndim == 2:
        return batch.astype(np.float32, copy=False)
    if isinstance(space, spaces.Dict):
        return np.concatenate([flatten(part, batch[k]) for k, part in space.spaces.items()], axis=1)
    if is_discrete(space):
        if not in_range(space, batch).all():
            raise ValueError(f"An observation is outside {space}.")
        sizes = choices(space).ravel()
        values = (batch - space.start).reshape(len(batch), len(sizes))
        hot = np.zeros((len(batch), sizes.sum()), np.float32)
        np.put_along_axis(hot, values + np.cumsum(sizes) - sizes, 1, axis=1)
        return hot
    return batch.reshape(len(batch), math.prod(batch.shape[1:])).astype(np.float32, copy=False)


class ImageInput(Input):
    """Subtracts the background and folds each ``patch``×``patch`` square into channels.

    Only moving things are then non-zero, and a wide, strided first convolution becomes a narrow
    one over many channels, which CPUs run far faster. The network multiplies the result by
    ``scale``. With ``normalise=False`` nothing is subtracted, and that brings pixels to [0, 1].
    """

    background: Tensor
    fitted: Tensor

    def __init__(self, space: Space, layout: Layout, normalise: bool = True) -> None:
        super().__init__()
        assert layout.image and isinstance(space, spaces.Box)
        channels, height, width = layout.image
        self.layout, self.normalise = layout, normalise
        self.patch = 4 if min(height, width) >= 40 else 2 if min(height, width) >= 20 else 1
        cells = (-(-height // self.patch), -(-width // self.patch))
        self.shape = (layout.stack * channels * self.patch**2, *cells)
        pieces = np.arange(math.prod(self.shape) // self.patch)
        self.order = rearrange(
            pieces, "(c h p w) -> h w (c p)", p=self.patch, h=cells[0], w=cells[1]
        ).copy()
        span = 255.0 if space.dtype == np.uint8 else float(space.high.max() - space.low.min())
        self.scale = (255 / CONTRAST if normalise else 1) / span
        self.register_buffer("background", torch.zeros(1, *cells, self.shape[0]))
        self.register_buffer("fitted", torch.tensor(False))

    def observe(self, frames: Array) -> None:
        """Fix the background, the first time only."""
        if self.normalise and not self.fitted:
            still = median_frame(frames.reshape(-1, *self.layout.frame_shape)).astype(frames.dtype)
            self.background.copy_(self.fold(np.stack([still] * self.layout.stack)[None]))
            self.fitted.fill_(True)

    def fold(self, obs: Array) -> Tensor:
        """Rearrange observations to ``(batch, rows, columns, channels)``, in their own dtype."""
        p, x = self.patch, self.layout.planes(self.layout.split(obs))
        if x.shape[-2] % p or x.shape[-1] % p:
            x = np.pad(x, [(0, 0)] * 3 + [(0, -side % p) for side in x.shape[-2:]], mode="edge")
        # A patch's row of pixels moves as one wide element, several times faster than bytes do.
        rows = np.ascontiguousarray(x).view(f"V{p * x.itemsize}").reshape(len(x), self.order.size)
        folded = rows.take(self.order, axis=1, mode="clip")
        return to_tensor(folded.view(x.dtype), self.background.device)

    def forward(self, folded: Tensor, exact: bool = False) -> Tensor:
        """What :meth:`fold` gives, as channels-last maps. ``exact`` forces float32."""
        dtype = torch.float32 if exact else conv_dtype(folded.device)
        x = folded.to(dtype, copy=True)
        if self.normalise:
            x -= self.background.to(dtype)
        return x.permute(0, 3, 1, 2)
