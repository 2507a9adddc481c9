"""``load`` and ``load_expert``."""

from pathlib import Path
from typing import Any

from irlkit.core.hardware import seeded
from irlkit.core.protocols import Encoder, Policy
from irlkit.core.types import AnyEnv, Array
from irlkit.data.demos import Demos
from irlkit.encoders.registry import encoder_from_state
from irlkit.nets.actor import NetworkPolicy
from irlkit.nets.sb3 import SB3Policy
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
    try:
        # Building a network draws weights, which must not disturb the caller's random numbers.
        with seeded(0):
            match kind:
                case "policy" | "reward" if "table" in state:
                    return _table(kind, state["table"])
                case "policy":
                    return NetworkPolicy.from_state(state)
                case "reward":
                    return RewardModel.from_state(state, encoder)
                case "encoder":
                    return encoder_from_state(state, encoder)
                case "demos":
                    return Demos.from_state(state)
    except (KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is not a {kind} that irlkit wrote ({error}).") from error
    raise ValueError(f"{path} holds a {kind}, not a policy, a reward, an encoder or demos.")


def _table(kind: str, table: Array) -> Any:
    # Imported here, since the tabular package brings in much of SciPy.
    from irlkit.tabular import TabularPolicy, TabularReward

    return TabularPolicy(table) if kind == "policy" else TabularReward(table)


def load_expert(name: PathLike, env: AnyEnv | None = None) -> Policy:
    """Get a policy to record demonstrations from.

    Args:
        name: ``"catcher"``, ``"freeway"`` or ``"pong"`` for a bundled expert, which expects the
            default ``stack``; or the path of a saved policy, or of a Stable-Baselines3 ``.zip``.
        env: For a Stable-Baselines3 model whose observations are discrete or whose actions are
            not, since its file holds the spaces only as a pickle.
    """
    path = Path(name)
    if str(name).lower() in EXPERTS:
        path = Path(__file__).parent / "experts" / f"{str(name).lower()}.policy"
    elif not path.exists():
        raise ValueError(
            f"There is no file {str(name)!r}. The bundled experts are {', '.join(EXPERTS)}."
        )
    if path.suffix.lower() == ".zip":
        return SB3Policy(path, env)
    if (kind := getattr(policy := load(path), "kind", "encoder")) != "policy":
        raise ValueError(f"{name} holds a {kind}, not a policy.")
    return policy  # type: ignore[no-any-return]
