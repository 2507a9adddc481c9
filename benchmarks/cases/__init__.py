"""What speed.py times. A maker takes a size, prepares the input, and returns the job to time."""

from collections.abc import Callable
from dataclasses import dataclass

SB3, IMITATION = "Stable-Baselines3", "imitation"


@dataclass(frozen=True)
class Case:
    name: str
    #: The usual size. The case is also timed at ten times this, unless it has no ``unit``.
    size: int
    unit: str
    ours: Callable
    peer: Callable | None = None
    peer_name: str = ""
    #: Also time it with bfloat16 switched off.
    float32: bool = False
    #: Give both sides every core. Small networks are quickest on one thread, on both sides.
    parallel: bool = False
