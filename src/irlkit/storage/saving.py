"""``save``: writes anything that can describe itself."""

from typing import Protocol, runtime_checkable

from torch import nn

from irlkit.core.protocols import Encoder
from irlkit.core.types import Json
from irlkit.storage import files
from irlkit.storage.atomic import PathLike


@runtime_checkable
class Saveable(Protocol):
    """A thing that :func:`~irlkit.load` can rebuild, by its ``kind``, from its state."""

    kind: str

    def to_state(self) -> Json:
        """Nested dictionaries and lists of tensors, arrays and JSON values."""


def save(thing: object, path: PathLike) -> None:
    """Write a policy, a reward, an encoder or demonstrations to the file ``path``, atomically."""
    if isinstance(thing, Encoder) and not isinstance(thing, str):
        files.write(path, "encoder", encoder_state(thing))
    elif isinstance(thing, Saveable):
        files.write(path, thing.kind, thing.to_state())
    else:
        raise TypeError(
            f"Cannot save a {type(thing).__name__}. save(thing, path) takes irlkit's policies, "
            "rewards, encoders and demonstrations, such as learner.policy and airl.reward."
        )


def encoder_state(encoder: Encoder) -> Json:
    """The state of a built-in encoder, or the class name and the weights of a user's own."""
    # A user's subclass of a built-in encoder has code of its own, which a file cannot hold.
    if isinstance(encoder, Saveable) and type(encoder).__module__.startswith("irlkit."):
        return encoder.to_state()
    weights = encoder.state_dict() if isinstance(encoder, nn.Module) else {}
    return {"custom": type(encoder).__name__, "weights": weights}
