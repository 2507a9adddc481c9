"""One optimiser for every network: clipped gradients, Adam, and Muon for hidden matrices."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from irlkit.core.hardware import conv_dtype, keep_freed_memory
from irlkit.core.types import Json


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
        norm = float(self.grad.dot(self.grad)) ** 0.5
        if not math.isfinite(norm):
            raise FloatingPointError(
                f"The loss is {loss.item()} and its gradient's norm is {norm}. The usual causes "
                "are a NaN or huge observation or reward, and too high a learning rate."
            )
        if norm > self.max_norm:
            self.grad *= self.max_norm / norm
        lr = self.lr * decay
        if self.weight_decay:
            self.flat *= 1 - lr * self.weight_decay
        weights, grads, momentum = self._adam
        adam(
            weights, grads, momentum, [self.variance], [], [self.count], fused=True, amsgrad=False,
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
