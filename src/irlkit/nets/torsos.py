"""Networks from observations to features, chosen from the observation space."""

from typing import Any, Literal, TypeAlias

import torch
from gymnasium import spaces
from torch import Tensor, nn

from irlkit.core.task import Layout
from irlkit.core.types import Array, Space
from irlkit.nets.inputs import ImageInput, VectorInput
from irlkit.nets.layers import convnet

Cnn: TypeAlias = Literal["small", "nature"]

# (channels, kernel, stride) after folding by 4: the first layers are 8×8 with stride 4 in pixels.
CNN_PLANS = {"small": ((16, 2, 1), (32, 4, 2)), "nature": ((32, 2, 1), (64, 4, 2), (64, 3, 1))}
CNN_FEATURES = {"small": 256, "nature": 512}


class Torso(nn.Module):
    """``forward(prepare(obs))`` gives float32 ``(batch, features)``.

    ``prepare`` does the work that no weight takes part in, once for a batch that is read often.
    ``index_select(0, rows)`` picks rows of its result, and ``split(size)`` divides it.
    """

    features: int

    def observe(self, frames: Array) -> None:
        """Update the input's statistics from single frames."""
        raise NotImplementedError

    def prepare(self, obs: Array) -> Any:
        """Bring observations to the form that ``forward`` takes."""
        raise NotImplementedError


class VectorTorso(Torso):
    """Standardised values, as they are."""

    def __init__(self, space: Space, normalise: bool) -> None:
        super().__init__()
        self.input = VectorInput(space, normalise)
        self.features = self.input.shape[0]

    def observe(self, frames: Array) -> None:
        self.input.observe(frames)

    def prepare(self, obs: Array) -> Tensor:
        return self.input.forward(obs)

    def forward(self, x: Tensor, exact: bool = False) -> Tensor:
        return x


class ImageTorso(Torso):
    """A convolutional network. ``"nature"`` is that of Mnih et al. (2015)."""

    def __init__(
        self, space: Space, layout: Layout, normalise: bool, cnn: Cnn, features: int | None = None
    ) -> None:
        super().__init__()
        self.input = ImageInput(space, layout, normalise)
        self.features = features or CNN_FEATURES[cnn]
        self.layers = convnet(self.input.shape, CNN_PLANS[cnn], self.features)
        if cnn == "small":
            self.layers.append(nn.LayerNorm(self.features))

    def observe(self, frames: Array) -> None:
        self.input.observe(frames)

    def prepare(self, obs: Array) -> Tensor:
        return self.input.fold(obs)

    def forward(self, x: Tensor, exact: bool = False) -> Tensor:
        return torch.relu(self.layers.forward(self.input.forward(x, exact), self.input.scale))


class _Parts(dict[str, Any]):
    """The prepared entries of a Dict observation."""

    def index_select(self, dim: int, rows: Tensor) -> "_Parts":
        return _Parts({key: part.index_select(dim, rows) for key, part in self.items()})

    def split(self, size: int) -> "list[_Parts]":
        pieces = zip(*(part.split(size) for part in self.values()), strict=True)
        return [_Parts(zip(self, piece, strict=True)) for piece in pieces]


class DictTorso(Torso):
    """One torso for each entry, side by side."""

    def __init__(self, space: spaces.Dict, normalise: bool, cnn: Cnn) -> None:
        super().__init__()
        self._parts = {
            key: make_torso(part, Layout.of(part), normalise, cnn)
            for key, part in space.spaces.items()
        }
        # A list, because a key may hold characters that a module's name may not.
        self.parts = nn.ModuleList(self._parts.values())
        self.features = sum(part.features for part in self._parts.values())

    def observe(self, frames: Array) -> None:
        for key, part in self._parts.items():
            part.observe(frames[key])

    def prepare(self, obs: Array) -> _Parts:
        return _Parts({key: part.prepare(obs[key]) for key, part in self._parts.items()})

    def forward(self, x: _Parts, exact: bool = False) -> Tensor:
        return torch.cat([part(x[key], exact) for key, part in self._parts.items()], dim=1)


def make_torso(space: Space, layout: Layout, normalise: bool = True, cnn: Cnn = "small") -> Torso:
    """The torso that suits ``space``."""
    if isinstance(space, spaces.Dict):
        return DictTorso(space, normalise, cnn)
    if layout.image:
        return ImageTorso(space, layout, normalise, cnn)
    return VectorTorso(space, normalise)
