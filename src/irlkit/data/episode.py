"""One episode, and the limits on how many there may be."""

from dataclasses import dataclass

from irlkit.core.types import Array

MAX_STEPS = 20_000_000
MAX_EPISODES = 1_000_000


@dataclass(frozen=True, eq=False)
class Episode:
    """T steps. ``len`` gives T."""

    #: T + 1 observations, in the environment's form. Those of a Dict space are a structured array.
    observations: Array
    actions: Array | None = None
    rewards: Array | None = None
    #: True if the task ended it; False for a time-out or a recording that just stops.
    terminated: bool = False

    def __len__(self) -> int:
        return len(self.observations) - 1


def require_within(count: int, limit: int, what: str) -> None:
    """Raise ``ValueError`` past a size limit."""
    if count > limit:
        raise ValueError(f"There are {count:,} {what}, and the limit is {limit:,}.")
