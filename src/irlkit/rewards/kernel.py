"""A head that is a kernel density estimate, and has nothing to train."""

import torch
from torch import Tensor

from irlkit.core.task import Task
from irlkit.core.types import Array
from irlkit.rewards.heads import Head, HeadShape


class KernelHead(Head):
    """g(x) = log (1/n) Σ_i exp(−‖x − x_i‖² / 2b²), with each feature in units of its deviation.

    x is what the torso gives, and the action if that counts. A convolutional torso keeps its
    initial weights, and so is a random projection.
    """

    points: Tensor
    centre: Tensor
    #: One over each feature's bandwidth.
    gain: Tensor

    def __init__(
        self,
        task: Task,
        code: tuple[int, ...] | None,
        shape: HeadShape,
        state_only: bool,
        count: int,
    ) -> None:
        self.count = count
        super().__init__(task, code, shape, state_only)

    def build(self, width: int) -> None:
        size = self.torso.features + (self.action.shape[0] if self.action else 0)
        self.register_buffer("points", torch.zeros(self.count, size))
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))

    @torch.no_grad()
    def fit(self, stacks: Array, actions: Array | None, bandwidth: float) -> None:
        """Put a kernel on each of ``count`` steps."""
        x = _joined(*self.read(stacks, actions, exact=True))
        std, mean = torch.std_mean(x, dim=0, correction=0)
        # A feature that hardly varies here must not outweigh all the others.
        std = std.clamp(min=0.1 * float(std.max()) or 1.0)
        self.centre.copy_(mean)
        self.gain.copy_(1 / (bandwidth * std))
        self.points.copy_((x - mean) * self.gain)

    def score(self, features: Tensor, actions: Tensor | None) -> Tensor:
        x = (_joined(features, actions) - self.centre) * self.gain
        near = torch.addmm(-0.5 * self.points.square().sum(1), x, self.points.T)
        top = near.amax(1, keepdim=True)
        # The bound keeps exp clear of subnormal numbers, which are slow.
        mass = (near - top).clamp_(min=-60).exp_().mean(1)
        return mass.log() + top.squeeze(1) - 0.5 * x.square().sum(1)


def _joined(features: Tensor, actions: Tensor | None) -> Tensor:
    return features if actions is None else torch.cat([features, actions], dim=1)
