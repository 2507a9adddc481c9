"""One optimiser for every network: clipped gradients, Adam, and Muon for hidden matrices."""

import math
from collections.abc import Iterable
from copy import deepcopy
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from irlkit.core.hardware import conv_dtype, keep_freed_memory
from irlkit.core.types import Json

Net = TypeVar("Net", bound=nn.Module)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push all singular values towards 1 by Newton–Schulz steps (Jordan et al. 2024)."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = (x / (x.norm() + 1e-12)).to(conv_dtype(x.device))
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Optimizer:
    """Minimises a loss over ``parameters``.

    The parameters become views of one vector, so that clipping and Adam take a few operations
    however many layers there are. Those in ``muon`` follow their orthogonalised momentum instead.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        lr: float,
        *,
        max_norm: float = math.inf,
        weight_decay: float = 0.0,
        eps: float = 1e-8,
        muon: Iterable[nn.Parameter] = (),
    ) -> None:
        self.lr, self.max_norm, self.weight_decay, self.eps = lr, max_norm, weight_decay, eps
        keep_freed_memory()
        matrices = list(muon)
        ordered = [p for p in parameters if all(p is not m for m in matrices)]
        self.adam_size = sum(p.numel() for p in ordered)
        ordered += matrices
        self.flat = ordered[0].new_empty(sum(p.numel() for p in ordered))
        self.grad, self.momentum = torch.zeros_like(self.flat), torch.zeros_like(self.flat)
        self.variance = torch.zeros_like(self.flat[: self.adam_size])
        self.count = self.flat.new_zeros(())
        self.matrices: list[tuple[slice, int]] = []
        start = 0
        for p in ordered:
            p.data = self.flat.as_strided(p.shape, p.stride(), start).copy_(p.data)
            p.grad = self.grad.as_strided(p.shape, p.stride(), start)
            if start >= self.adam_size:
                self.matrices.append((slice(start, start + p.numel()), len(p)))
            start += p.numel()
        self._adam = [[t[: self.adam_size]] for t in (self.flat, self.grad, self.momentum)]

    def minimise(self, loss: Tensor, decay: float = 1.0) -> None:
        """Take one step at ``decay`` times the learning rate."""
        self.grad.zero_()
        loss.backward()
        self.step(decay, loss)

    def step(self, decay: float = 1.0, loss: Tensor | None = None) -> None:
        """Like :meth:`minimise`, along the gradient that the parameters hold already."""
        norm = float(self.grad.dot(self.grad)) ** 0.5
        if not math.isfinite(norm):
            value = "" if loss is None else f"The loss is {loss.item()}. "
            raise FloatingPointError(
                f"{value}The gradient's norm is {norm}. The usual causes "
                "are a NaN or huge observation or reward, and too high a learning rate."
            )
        if norm > self.max_norm:
            self.grad *= self.max_norm / norm
        lr = self.lr * decay
        if self.weight_decay:
            self.flat *= 1 - lr * self.weight_decay
        weights, grads, momentum = self._adam
        # The kernel behind torch.optim.Adam(fused=True), whose wrapper costs more than it does.
        torch._fused_adam_(
            weights, grads, momentum, [self.variance], [], [self.count.add_(1)], amsgrad=False,
            beta1=0.9, beta2=0.999, lr=lr, weight_decay=0, eps=self.eps, maximize=False,
        )  # fmt: skip
        for span, rows in self.matrices:
            grad = self.grad[span]
            ahead = grad.lerp_(self.momentum[span].lerp_(grad, 0.1), 0.9).view(rows, -1)
            # This scale gives the update the size of a typical Adam step (Liu et al. 2025).
            size = 0.2 * math.sqrt(max(ahead.shape))
            self.flat[span].view(rows, -1).sub_(orthogonalise(ahead), alpha=lr * size)

    def state_dict(self) -> Json:
        return {"momentum": self.momentum, "variance": self.variance, "count": self.count}

    def load_state_dict(self, state: Json) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])


class Target(Generic[Net]):
    """``net`` is a copy of a network, in which the weights that ``optimizer`` trains lag behind.

    Buffers, such as the statistics of the inputs, are shared with the original.
    """

    def __init__(self, net: Net, optimizer: Optimizer) -> None:
        self.net = deepcopy(net, {id(b): b for b in net.buffers()}).requires_grad_(False)
        self.source, self.flat = optimizer.flat, optimizer.flat.clone()
        for p, copy in zip(net.parameters(), self.net.parameters(), strict=True):
            if p.untyped_storage().data_ptr() == self.source.data_ptr():
                copy.data = self.flat.as_strided(p.shape, p.stride(), p.storage_offset())

    def follow(self, rate: float) -> None:
        """θ′ ← θ′ + rate (θ − θ′)."""
        self.flat.lerp_(self.source, rate)

    def state_dict(self) -> Json:
        return {"weights": self.flat}

    def load_state_dict(self, state: Json) -> None:
        self.flat.copy_(state["weights"])
