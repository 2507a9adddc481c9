"""Encoders with a flat latent vector."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from irlkit.core.config import count
from irlkit.core.hardware import seeded
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv
from irlkit.encoders.base import Reconstructor, object_error
from irlkit.nets.layers import Conv, convnet
from irlkit.nets.torsos import CNN_PLANS

HIDDEN, MAP_DEPTH = 256, 8


class DenseEncoder(Reconstructor):
    """A convolutional encoder to ``outputs`` values, and a decoder from ``latents`` of them."""

    fit_steps = 1500

    def __init__(
        self, env: AnyEnv | Task, latents: int, outputs: int, seed: int, planes: int | None = None
    ) -> None:
        super().__init__(env, latents=count("latents", latents))
        pixels, rows, columns = self.folded
        with seeded(seed):
            self.encoder = convnet(self.folded, CNN_PLANS["small"], HIDDEN)
            self.encoder.extend([nn.LayerNorm(HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs)])
            self.hidden = nn.Sequential(nn.Linear(latents, HIDDEN), nn.LayerNorm(HIDDEN), nn.ReLU())
            self.spread = nn.Linear(HIDDEN, rows * columns * MAP_DEPTH, bias=False)
            self.draw = nn.Sequential(
                nn.ReLU(), Conv(MAP_DEPTH, 32, 3, pad=1), nn.ReLU(), Conv(32, planes or pixels, 1)
            )

    def encode(self, x: Tensor) -> Tensor:
        """Latents, ``(batch, latents)``."""
        return self.encoder(self.fold(x))[:, : self.hidden[0].in_features]  # type: ignore[no-any-return]

    def decode(self, z: Tensor) -> Tensor:
        """Frames from latents."""
        return self.unfold(self.redraw(z))

    def redraw(self, z: Tensor, fast: bool = False) -> Tensor:
        """The decoder's folded output."""
        return self.draw(self.cells(z, fast))  # type: ignore[no-any-return]

    def cells(self, z: Tensor, fast: bool) -> Tensor:
        """The decoder's first map, with one cell for each 4×4 patch."""
        hidden = self.fast(self.hidden(z)) if fast else self.hidden(z)
        cells = F.linear(hidden, self.spread.weight.to(hidden.dtype))
        return cells.view(-1, *self.folded[1:], MAP_DEPTH).permute(0, 3, 1, 2)


class Autoencoder(DenseEncoder):
    """The plain autoencoder, with a penalty of 0.01 on the squared latents."""

    def __init__(self, env: AnyEnv | Task, latents: int = 80, seed: int = 0) -> None:
        super().__init__(env, latents, latents, seed)

    def loss(self, x: Tensor) -> Tensor:
        """The reconstruction error, plus the penalty."""
        target = self.fold(x)
        z = self.encoder(self.fast(target))
        return object_error(self.redraw(z, fast=True), target) + 0.01 * z.square().sum(1).mean()  # type: ignore[no-any-return]


class VAE(DenseEncoder):
    """The variational autoencoder (Kingma and Welling 2014). ``encode`` gives the mean."""

    def __init__(self, env: AnyEnv | Task, latents: int = 80, seed: int = 0) -> None:
        super().__init__(env, latents, 2 * latents, seed)

    def loss(self, x: Tensor) -> Tensor:
        """The reconstruction error of a sample, plus KL(q(z|x) ‖ N(0, I))."""
        target = self.fold(x)
        mean, log_var = self.encoder(self.fast(target)).chunk(2, dim=1)
        # The offset starts the noise small, before the decoder has learned to ignore the latents.
        log_var = (log_var - 4).clamp(max=4)
        z = mean + (0.5 * log_var).exp() * torch.randn(mean.shape).to(mean.device)
        kl = 0.5 * (mean.square() + log_var.exp() - log_var - 1).sum(1).mean()
        return object_error(self.redraw(z, fast=True), target) + kl  # type: ignore[no-any-return]
