"""Layers that compute in their input's precision, and stacks of them."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


class Conv(nn.Conv2d):
    """A channels-last convolution whose float32 weights are cast to the input's dtype."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, pad: int = 0):
        super().__init__(inputs, outputs, kernel, stride, pad)
        orthogonal(self)
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)

    def forward(self, x: Tensor, gain: float | Tensor | None = None) -> Tensor:
        assert self.bias is not None
        weight = self.weight.to(x.dtype)
        weight = weight if gain is None else weight * gain
        return F.conv2d(x, weight, self.bias.to(x.dtype), self.stride, self.padding)


class Dense(nn.Linear):
    """A linear layer over a feature map, in the map's dtype, that returns float32."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        orthogonal(self)

    def forward(self, x: Tensor) -> Tensor:
        # Channels-last memory flattens without a copy in this order.
        flat = x.permute(0, 2, 3, 1).flatten(1)
        return F.linear(flat, self.weight.to(x.dtype)).float() + self.bias


class ConvNet(nn.Sequential):
    """Layers of which the first is a :class:`Conv`."""

    def forward(self, input: Tensor, gain: float | Tensor | None = None) -> Tensor:
        """Of ``gain`` · ``input``, by scaling the first weights: a pass fewer over the batch."""
        first, *others = self
        x: Tensor = first.forward(input, gain)
        for layer in others:
            x = layer.forward(x)
        return x


def orthogonal(layer: Layer, gain: float = math.sqrt(2)) -> Layer:
    """Initialise ``layer`` with orthogonal weights and no bias."""
    assert layer.bias is not None
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def mlp(sizes: Sequence[int], activation: Callable[[], nn.Module]) -> nn.Sequential:
    """Linear layers between ``sizes``, each followed by the activation."""
    pairs = ((orthogonal(nn.Linear(*pair)), activation()) for pair in pairwise(sizes))
    return nn.Sequential(*(layer for pair in pairs for layer in pair))


def convnet(shape: Sequence[int], plan: Sequence[tuple[int, int, int]], features: int) -> ConvNet:
    """``(channels, kernel, stride)`` convolutions with ReLUs, then a linear layer.

    Kernels shrink to fit a small map, and a large one gets further strided layers, so any image
    size gives a network of about the same size.
    """
    channels, height, width = shape
    layers: list[nn.Module] = []
    todo = list(plan)
    while todo or (height * width > 150 and min(height, width) >= 4):
        outputs, kernel, stride = todo.pop(0) if todo else (channels, 4, 2)
        kernel = min(kernel, height, width)
        layers += [Conv(channels, outputs, kernel, stride), nn.ReLU(inplace=True)]
        channels = outputs
        height, width = ((side - kernel) // stride + 1 for side in (height, width))
    return ConvNet(*layers, Dense(channels * height * width, features))
