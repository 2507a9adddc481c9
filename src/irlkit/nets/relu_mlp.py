"""The dense layers of the off-policy learners, differentiated by hand.

These learners take an update for every step or two, on networks so small that building and
walking autograd's graph would cost as much as the arithmetic.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from irlkit.core.hardware import conv_dtype

#: Multiplications from which bfloat16 repays its casts.
WORTH_CASTING = 2**21
#: On a batch this small, one call fewer is worth more than the best route.
FEW_ROWS = 32


def _product(a: Tensor, b: Tensor, out: Tensor | None = None) -> Tensor:
    """A float32 batched matrix product, by the quickest route for its shape."""
    copies, rows, inner = a.shape
    columns = b.shape[2]
    if min(rows, inner, columns) < 32:
        if inner == 1:
            return torch.mul(a, b, out=out)
        if a.is_cpu and columns <= 8 and rows * inner > 2**12:
            # torch's is several times slower on some CPUs.
            target = None if out is None else out.numpy()
            return torch.from_numpy(np.matmul(a.numpy(), b.numpy(), out=target))
    elif copies * rows * inner * columns >= WORTH_CASTING:
        dtype = conv_dtype(a.device)
        result = torch.bmm(a.to(dtype), b.to(dtype))
        return result.float() if out is None else out.copy_(result)
    return torch.bmm(a, b, out=out)


class ReluMLP(nn.Module):
    """``copies`` networks with ReLUs between ``sizes``, that read the same input.

    They map ``(batch, inputs)`` to ``(copies, batch, outputs)``, a layer of all in one product.
    """

    def __init__(self, sizes: Sequence[int], copies: int = 1) -> None:
        super().__init__()
        self.copies = copies
        self.layers = [
            [
                nn.Parameter(torch.empty(copies, rows, outputs).uniform_(-1, 1) * inputs**-0.5)
                for rows in (inputs, 1)
            ]
            for inputs, outputs in pairwise(sizes)
        ]
        self.weights = nn.ParameterList(p for layer in self.layers for p in layer)

    def forward(self, x: Tensor) -> Tensor:
        """The outputs in float32, whatever the size of the batch."""
        x = x.expand(self.copies, -1, -1)
        for i, (weight, bias) in enumerate(self.layers):
            x = torch.baddbmm(bias, x.relu_() if i else x, weight)
        return x

    def trace(self, x: Tensor) -> list[Tensor]:
        """The input of each layer and then the outputs, for training. Needs gradients off."""
        rows, values = x.shape[0], [x.expand(self.copies, -1, -1)]
        for i, (weight, bias) in enumerate(self.layers):
            x = values[i].relu_() if i else values[0]
            if rows <= FEW_ROWS:
                values.append(torch.baddbmm(bias, x, weight))
            else:
                values.append(_product(x, weight).add_(bias))
        return values

    def backward(self, trace: list[Tensor], grad: Tensor, weights: bool = True) -> Tensor:
        """Carry the outputs' gradient back, and set that of the ``weights`` on the way.

        Returns the gradient at the first layer's output, for :meth:`input_gradient`.
        """
        for i in reversed(range(len(self.layers))):
            weight, bias = self.layers[i]
            if weights:
                _product(trace[i].mT, grad, out=weight.grad)
                torch.sum(grad, 1, keepdim=True, out=bias.grad)
            if i:
                grad = _product(grad, weight.mT)
                _relu_backward(grad, trace[i], 0, grad_input=grad)
        return grad

    def input_gradient(self, grad: Tensor, start: int = 0) -> Tensor:
        """The gradient of the input's columns from ``start`` on, from what ``backward`` gave."""
        return _product(grad, self.layers[0][0][:, start:].mT).sum(0)


_relu_backward = torch.ops.aten.threshold_backward.grad_input
