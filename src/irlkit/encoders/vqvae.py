"""The vector-quantised autoencoder (van den Oord et al. 2017)."""

import warnings

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from irlkit.core.config import count
from irlkit.core.hardware import seeded
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv
from irlkit.encoders.base import Reconstructor, object_error
from irlkit.nets.layers import Conv

DEPTH, HIDDEN, COMMITMENT = 16, 32, 0.25
DECAY, DEAD_SHARE = 0.95, 1e-4


class Codebook(nn.Module):
    """Codes that follow a moving average of the vectors nearest to them."""

    vectors: Tensor
    usage: Tensor

    def __init__(self, codes: int, depth: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.randn(codes, depth))
        self.register_buffer("usage", torch.zeros(codes))

    def nearest(self, z: Tensor) -> Tensor:
        """The index of the nearest code to each of ``(n, depth)``."""
        return torch.addmm(self.vectors.square().sum(1), z, self.vectors.T, alpha=-2).min(1).indices

    @torch.no_grad()
    def update(self, z: Tensor) -> Tensor:
        """Move the codes towards ``z``, and return its indices."""
        # Unused codes are placed as in k-means++, which both starts and revives them.
        for dead in (self.usage < DEAD_SHARE).nonzero().flatten().tolist():
            alive = self.vectors[self.usage >= DEAD_SHARE]
            odds = torch.cdist(z, alive).amin(1).square() if len(alive) else z.new_ones(len(z))
            self.vectors[dead] = z[torch.multinomial(odds.cpu() + 1e-12, 1).item()]  # type: ignore[index]
            self.usage[dead] = 10 * DEAD_SHARE
        indices = self.nearest(z)
        members = F.one_hot(indices, len(self.usage)).float()
        totals = (self.vectors * self.usage[:, None]).lerp(members.T @ z / len(z), 1 - DECAY)
        self.usage.lerp_(members.mean(0), 1 - DECAY)
        self.vectors.copy_(totals / self.usage[:, None])
        return indices


class _Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.wide, self.narrow = Conv(DEPTH, HIDDEN, 3, pad=1), Conv(HIDDEN, DEPTH, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x.add(self.narrow(self.wide(x.relu()).relu()))


class _Places(nn.Module):
    """A bias for each cell, so that no code is spent on what the place alone implies."""

    def __init__(self, depth: int, rows: int, columns: int) -> None:
        super().__init__()
        # One axis keeps it out of Muon, which is for matrices.
        self.bias = nn.Parameter(torch.zeros(rows * columns * depth))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias.to(x.dtype).view(1, *x.shape[2:], -1).permute(0, 3, 1, 2)


class VQVAE(Reconstructor):
    """Gives each 4×4 patch one of ``codes`` codes: by default 800 bits for an 80×80 frame.

    ``encode`` returns one-hot uint8 maps, ``(batch, codes, 20, 20)``. ``blocks`` is the number of
    residual blocks in the encoder, and in the decoder, which has at least one. The thesis has 2.
    """

    def __init__(self, env: AnyEnv | Task, codes: int = 4, blocks: int = 0, seed: int = 0) -> None:
        super().__init__(env, codes=count("codes", codes), blocks=blocks)
        pixels = self.folded[0]
        with seeded(seed):
            self.encoder = nn.Sequential(
                Conv(pixels, DEPTH, 3, pad=1),
                nn.ReLU(inplace=True),
                Conv(DEPTH, DEPTH, 1),
                *(_Residual() for _ in range(blocks)),
            )
            self.codebook = Codebook(codes, DEPTH)
            self.decoder = nn.Sequential(
                *(_Residual() for _ in range(max(1, blocks))),
                Conv(DEPTH, HIDDEN, 3, pad=1),
                _Places(HIDDEN, *self.folded[1:]),
                nn.ReLU(inplace=True),
                Conv(HIDDEN, pixels, 1),
            )

    def encode(self, x: Tensor) -> Tensor:
        """One-hot codes."""
        indices = self.codebook.nearest(self._latents(self.fold(x))).view(-1, 1, *self.folded[1:])
        codes = torch.arange(len(self.codebook.usage), device=x.device)
        return (indices == codes[:, None, None]).to(torch.uint8)

    def decode(self, z: Tensor) -> Tensor:
        """Frames from one-hot codes."""
        vectors = torch.einsum("bkhw,kd->bdhw", z.float(), self.codebook.vectors)
        return self.unfold(self.decoder(vectors))

    def loss(self, x: Tensor) -> Tensor:
        """The reconstruction error, plus β‖z − e‖² to commit the encoder to its codes."""
        target = self.fold(x)
        z = self._latents(self.fast(target))
        indices = self.codebook.update(z) if self.training else self.codebook.nearest(z)
        error = self.codebook.vectors[indices] - z
        straight = self.fast(z + error.detach()).view(len(x), *self.folded[1:], DEPTH)
        output = self.decoder(straight.permute(0, 3, 1, 2))
        return object_error(output, target) + COMMITMENT * error.square().sum() / len(x)

    @torch.no_grad()
    def warn_if_collapsed(self, x: Tensor) -> None:
        """Warn if the frames ``x`` use half of the codes or fewer."""
        used = self.encode(x).amax(dim=(0, 2, 3))
        if used.sum() <= len(used) / 2:
            warnings.warn(
                f"The codebook has collapsed: {int(used.sum())} of {len(used)} codes are in use. "
                "Check that something moves in the demonstrations' frames and is not masked. "
                "Otherwise fit for more steps, at a lower learning rate, or with fewer codes.",
                stacklevel=3,
            )

    def _latents(self, folded: Tensor) -> Tensor:
        return rearrange(self.encoder(folded), "b d h w -> (b h w) d").float()  # type: ignore[no-any-return]
