"""Gridworlds from text maps."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from irlkit.tabular import checks
from irlkit.tabular.mdp import MDP

#: Left, down, right and up, as steps in (row, column). FrozenLake has the same order.
MOVES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
WALL = "#"


def gridworld(
    layout: str | Sequence[str],
    *,
    slip: float = 0.0,
    rewards: Mapping[str, float] | None = None,
    terminal: str = "GX",
    gamma: float = 0.99,
) -> MDP:
    """An MDP whose state is ``row · width + column``, with the actions left, down, right and up.

    Args:
        layout: The rows, in a list or apart by white space. ``.`` is floor, ``#`` a wall, ``S`` a
            start, ``G`` a goal and ``X`` a pit. With no ``S``, episodes start anywhere.
        slip: The chance of moving at a right angle to the chosen direction, half to each side.
        rewards: What a step that ends on each kind of cell pays, on top of the defaults: 1 for
            ``G``, −1 for ``X`` and 0 for the others. A new character makes a new kind of cell.
        terminal: The kinds of cell that end an episode.
        gamma: The discount.
    """
    slip = checks.number("slip", slip, 1)
    pay = {".": 0.0, "S": 0.0, WALL: 0.0, "G": 1.0, "X": -1.0, **(rewards or {})}
    lines = layout.split() if isinstance(layout, str) else list(layout)
    if len(widths := sorted({len(line) for line in lines})) != 1 or not widths[0]:
        raise ValueError(f"The map needs rows of one length, got lengths {widths}.")
    grid = np.array([list(line) for line in lines])
    cells = grid.ravel()
    if unknown := set("".join(lines)) - set(pay):
        raise ValueError(f"The map has unknown cells {sorted(unknown)}. Name them in rewards=.")

    here = np.arange(grid.size)[:, None]
    rows, columns = np.divmod(here, grid.shape[1])
    ahead = np.ravel_multi_index((rows + MOVES[:, 0], columns + MOVES[:, 1]), grid.shape, "clip")
    ahead = np.where(cells[ahead] == WALL, here, ahead)
    outcomes = np.stack([np.roll(ahead, turn, axis=1) for turn in (0, 1, -1)], axis=2).ravel()
    chances = np.tile([1 - slip, slip / 2, slip / 2], 4 * grid.size)
    pairs = np.arange(4 * grid.size).repeat(3)
    starts = cells == "S"
    return MDP(
        sparse.csr_array((chances, (pairs, outcomes)), (4 * grid.size, grid.size)),
        [pay[cell] for cell in cells],
        start=starts / starts.sum() if starts.any() else None,
        # No step enters a wall. As terminal states, walls stay out of starts and of inverse RL.
        terminal=np.isin(cells, [WALL, *terminal]),
        gamma=gamma,
        grid=grid,
    )
