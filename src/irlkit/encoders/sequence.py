"""An encoder that is also trained to predict its own next latent."""

import torch
from torch import Tensor, nn

from irlkit.core.hardware import seeded
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv
from irlkit.encoders.base import object_error
from irlkit.encoders.dense import HIDDEN, DenseEncoder
from irlkit.nets.layers import mlp


class SequenceEncoder(DenseEncoder):
    """An autoencoder whose latents must predict the next frame's, from the last two.

    That favours what moves predictably, such as a ball, over what merely fills the screen.
    """

    #: ``fit_encoder`` gives ``loss`` this many consecutive frames.
    window = 3

    def __init__(self, env: AnyEnv | Task, latents: int = 80, seed: int = 0) -> None:
        super().__init__(env, latents, latents, seed)
        with seeded(seed + 1):
            self.dynamics = mlp((2 * latents, HIDDEN), nn.ReLU).append(nn.Linear(HIDDEN, latents))

    def predict(self, before: Tensor, now: Tensor) -> Tensor:
        """The latents that follow two consecutive ones."""
        return now.add(self.dynamics(torch.cat([before, now], dim=1)))

    def loss(self, x: Tensor) -> Tensor:
        """For ``(batch, 3, ...)``: the last frame's error from its own and its predicted latents.

        The squared distance between those two latents is added.
        """
        frames = self.fold(x.flatten(0, 1))
        before, now, z = self.encoder(self.fast(frames)).unflatten(0, (-1, 3)).unbind(1)
        predicted, target = self.predict(before, now), frames[2::3]
        errors = [object_error(self.redraw(code, fast=True), target) for code in (z, predicted)]
        return errors[0] + errors[1] + (predicted - z).square().sum(1).mean()  # type: ignore[no-any-return]
