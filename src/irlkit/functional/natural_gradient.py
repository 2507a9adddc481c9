"""The natural gradient, found without forming the Fisher matrix."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def flat_gradient(
    output: Tensor, parameters: Sequence[Tensor], weights: Tensor | None = None, graph: bool = False
) -> Tensor:
    """∇ Σ weights · output as one vector. ``graph`` makes it differentiable in its turn."""
    parts = torch.autograd.grad(output, parameters, weights, retain_graph=True, create_graph=graph)
    return torch.cat([part.reshape(-1) for part in parts])


def fisher_product(
    outputs: Tensor, parameters: Sequence[Tensor], metric: Callable[[Tensor], Tensor]
) -> Callable[[Tensor], Tensor]:
    """v ↦ Jᵀ M J v / N, where J is the Jacobian of the N rows of ``outputs``, and M ``metric``."""
    # Jᵀu is linear in u, so its own gradient in u gives Jv. That is about half the work of
    # differentiating the KL twice.
    u = torch.zeros_like(outputs, requires_grad=True)
    transposed = flat_gradient(outputs, parameters, u, graph=True)

    def product(v: Tensor) -> Tensor:
        [change] = torch.autograd.grad(transposed, u, v, retain_graph=True)
        return flat_gradient(outputs, parameters, metric(change)) / len(outputs)

    return product


def conjugate_gradient(
    product: Callable[[Tensor], Tensor], b: Tensor, steps: int
) -> tuple[Tensor, float]:
    """x with Ax ≈ b, and xᵀAx, for a positive definite A that is known only by its products."""
    x, residual, direction = torch.zeros_like(b), b.clone(), b.clone()
    start = error = float(b.dot(b))
    for _ in range(steps):
        if error <= 1e-10 * start:
            break
        image = product(direction)
        length = error / float(direction.dot(image))
        x.add_(direction, alpha=length)
        residual.sub_(image, alpha=length)
        before, error = error, float(residual.dot(residual))
        direction = residual.add(direction, alpha=error / before)
    return x, float(x.dot(b - residual))
