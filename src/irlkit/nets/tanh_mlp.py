"""The policy's dense layers, which are so small that overheads outweigh their arithmetic."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from irlkit.nets.layers import mlp, orthogonal


def _activations(x: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    """The input of each layer, and then the output."""
    values = [x]
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        if len(values) > 1:
            _tanh_in_place(values[-1])
        values.append(F.linear(values[-1], weight, bias))
    return values


def _tanh_in_place(x: Tensor) -> None:
    if x.is_cpu:
        # torch's is ten times slower on some CPUs.
        np.tanh(array := x.numpy(), out=array)
    else:
        x.tanh_()


class _OneNode(torch.autograd.Function):
    """All the layers as one node of the graph, in place of three nodes for each."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *parameters: Tensor) -> Tensor:
        *ctx.inputs, output = _activations(x, parameters)
        ctx.weights = parameters[::2]
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        [grad], found = grads, list[Tensor]()
        for i in reversed(range(len(ctx.inputs))):
            found[:0] = grad.T @ ctx.inputs[i], grad.sum(0)
            if i:
                grad = torch.ops.aten.tanh_backward.default(grad @ ctx.weights[i], ctx.inputs[i])
        return grad @ ctx.weights[0] if ctx.needs_input_grad[0] else None, *found


class TanhMLP(nn.Sequential):
    """Linear layers with tanh between them, and an output layer initialised with ``gain``."""

    def __init__(self, sizes: Sequence[int], outputs: int, gain: float) -> None:
        super().__init__(*mlp(sizes, nn.Tanh), orthogonal(nn.Linear(sizes[-1], outputs), gain))
        self._flat = list(self.parameters())

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return _OneNode.apply(input, *self._flat)  # type: ignore[no-any-return,no-untyped-call]
        return _activations(input, self._flat)[-1]

    def layer_by_layer(self, x: Tensor) -> Tensor:
        """The same outputs, with a graph that can be differentiated twice."""
        return super().forward(x)  # type: ignore[no-any-return,no-untyped-call]
