"""What every action distribution offers. Each reads its parameters from the rows of one tensor."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from irlkit.core.types import Array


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

    def statistics(self, outputs: Tensor) -> Tensor:
        """All that π(·|s) depends on, in a row for each state: what ``kl`` and ``metric`` read."""
        return outputs

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        """The mean of KL(old ‖ new)."""
        raise NotImplementedError

    def metric(self, statistics: Tensor) -> Callable[[Tensor], Tensor]:
        """Multiplies each row by the Fisher matrix of its state: the Hessian of the KL."""
        raise NotImplementedError
