"""``load`` and ``load_expert``."""

from importlib.resources import as_file, files
from typing import Any

from irlkit.core.hardware import seeded
from irlkit.core.protocols import Encoder
from irlkit.data.demos import Demos
from irlkit.encoders.registry import encoder_from_state
from irlkit.nets.actor import NetworkPolicy
from irlkit.rewards.model import RewardModel
from irlkit.storage.atomic import PathLike
from irlkit.storage.files import read

EXPERTS = ("catcher", "freeway", "pong")


def load(path: PathLike, encoder: Encoder | None = None) -> Any:
    """Read a policy, a reward, an encoder or demonstrations that :func:`save` wrote.

    No code is run. A file that holds a user's own encoder needs an instance of it as ``encoder``,
    and a copy of that receives the saved weights.
    """
    kind, state = read(path)
    # Building a network draws weights, which must not disturb the caller's random numbers.
    with seeded(0):
        match kind:
            case "policy":
                return NetworkPolicy.from_state(state)
            case "reward":
                return RewardModel.from_state(state, encoder)
            case "encoder":
                return encoder_from_state(state, encoder)
            case "demos":
                return Demos.from_state(state)
    raise ValueError(
        f"{path} holds a {kind}, not a policy, a reward, an encoder or demonstrations."
    )


def load_expert(name: str) -> NetworkPolicy:
    """The bundled policy for ``"catcher"``, ``"freeway"`` or ``"pong"``, at the default options."""
    if str(name).lower() not in EXPERTS:
        raise ValueError(f"There is no bundled expert for {name!r}, only for {', '.join(EXPERTS)}.")
    with as_file(files("irlkit") / "experts" / f"{name.lower()}.policy") as path:
        policy: NetworkPolicy = load(path)
    return policy
