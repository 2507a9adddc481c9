"""The preprocessing of each game that irlkit knows by name."""

from dataclasses import dataclass

from irlkit.envs.frames import SIZE, Boxes


@dataclass(frozen=True)
class Game:
    """All that irlkit knows about one game: its preprocessing."""

    score: Boxes = ()
    background: int = 0
    #: The game ends on a clock, which ALE reports as ``terminated``.
    timed: bool = False


GAMES = {
    "pong": Game(score=((0, 12, 0, SIZE),), background=87),
    "freeway": Game(score=((0, 6, 0, SIZE),), background=142, timed=True),
}
