"""The pixel-class autoencoder of CNN-AIRL (Tucker, Gleave and Russell 2018)."""

import math

import torch
from einops import rearrange
from torch import Tensor, nn

from irlkit.core.task import Task
from irlkit.core.types import AnyEnv
from irlkit.encoders.base import PATCH, SCALE, object_weights
from irlkit.encoders.dense import DenseEncoder

CLASSES = 30
#: The loss is estimated on one in this many 4×4 patches, since each has 16 × 31 logits.
SUBSAMPLE = 8


class PixelClassAutoencoder(DenseEncoder):
    """Decodes each pixel as a mixture of 30 Gaussian classes of colour and one uniform class.

    The loss is the negative log-likelihood, so a dim object costs as much to lose as a bright one.
    """

    def __init__(self, env: AnyEnv | Task, latents: int = 40, seed: int = 0) -> None:
        super().__init__(env, latents, latents, seed, planes=(CLASSES + 1) * PATCH**2)
        levels = torch.linspace(-SCALE, SCALE, CLASSES + 1)[1:]
        self.means = nn.Parameter(levels.repeat_interleave(self.image[0]))
        self.log_stds = nn.Parameter(torch.full_like(self.means, -1.5))

    def decode(self, z: Tensor) -> Tensor:
        """Each pixel as the mean of its likeliest Gaussian class."""
        classes = self.redraw(z).unflatten(1, (PATCH**2, -1))[:, :, :CLASSES].argmax(2)
        colours = self.means.view(CLASSES, -1)[classes]
        return self.unfold(rearrange(colours, "b p h w c -> b (c p) h w"))

    def loss(self, x: Tensor) -> Tensor:
        """−log Σ_k p(k|z) p(pixel|k), summed over a frame."""
        target = self.fold(x)
        features = self.draw[:-1](self.cells(self.encoder(self.fast(target)), fast=True))
        patches = torch.randperm(target[:, 0].numel())[::SUBSAMPLE].to(x.device)
        features, pixels, weights = (
            rearrange(maps, "b c h w -> (b h w) c")[patches]
            for maps in (features, target, object_weights(target))
        )
        logits = self.draw[-1](features[:, :, None, None]).float().view(-1, CLASSES + 1)
        pixels, weights = (
            rearrange(v, "n (c p) -> (n p) 1 c", p=PATCH**2) for v in (pixels, weights)
        )
        # Frames repeat exactly, so without a floor a class would narrow without end.
        stds = self.log_stds.view(CLASSES, -1).clamp(min=-2).exp()
        classes = torch.distributions.Normal(
            self.means.view(CLASSES, -1), stds, validate_args=False
        )
        gaussian = classes.log_prob(pixels).sum(2)
        uniform = gaussian.new_full((len(gaussian), 1), -self.image[0] * math.log(2 * SCALE))
        likelihood = (logits.log_softmax(1) + torch.cat([gaussian, uniform], 1)).logsumexp(1)
        return -SUBSAMPLE * (likelihood * weights.amax((1, 2))).sum() / len(x)  # type: ignore[no-any-return]
