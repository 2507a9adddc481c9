"""The built-in encoders by name, and rebuilding a saved encoder."""

from copy import deepcopy
from typing import Any

from torch import nn

from irlkit.core.protocols import Encoder
from irlkit.core.types import Json
from irlkit.encoders.dense import VAE, Autoencoder
from irlkit.encoders.downsample import Downsample
from irlkit.encoders.pixel_class import PixelClassAutoencoder
from irlkit.encoders.sequence import SequenceEncoder
from irlkit.encoders.vqvae import VQVAE

ENCODERS: dict[str, type[Any]] = {
    "autoencoder": Autoencoder,
    "vae": VAE,
    "vqvae": VQVAE,
    "pixelclass": PixelClassAutoencoder,
    "sequence": SequenceEncoder,
    "downsample": Downsample,
}


def encoder_from_state(state: Json, own: Encoder | None) -> Encoder:
    """Rebuild a built-in encoder, or put the saved weights into a copy of the user's ``own``."""
    if "builtin" in state:
        kinds = {kind.__name__: kind for kind in ENCODERS.values()}
        builtin: Encoder = kinds[state["builtin"]].from_state(state)
        return builtin
    name = state["custom"]
    if own is None:
        raise ValueError(
            f"This file holds the weights of a {name}, but never code. "
            f"Load it with load(path, encoder={name}(...))."
        )
    own = deepcopy(own)
    if isinstance(own, nn.Module):
        try:
            own.eval().load_state_dict(state["weights"])
        except RuntimeError as error:
            raise ValueError(f"The saved {name} does not fit the given encoder: {error}") from None
    elif state["weights"]:
        raise ValueError(f"The saved {name} has weights, but the given encoder is no nn.Module.")
    return own
