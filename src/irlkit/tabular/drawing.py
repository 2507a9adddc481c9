"""Figures of rewards and policies: maps where the states form a grid, and tables elsewhere."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from irlkit.core.types import Array
from irlkit.storage.atomic import PathLike, save_figure
from irlkit.tabular.grids import MOVES, WALL
from irlkit.tabular.mdp import MDP, PolicyLike
from irlkit.tabular.tables import TabularReward

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Along a side. A larger grid gets no letters, and arrows in only some of its cells.
MOST_MARKS = 40


def plot_reward(
    mdp: MDP, reward: ArrayLike | TabularReward | None = None, path: PathLike | None = None
) -> "Figure":
    """Draw a reward of shape ``(S,)`` or ``(S, A)``, by default the MDP's own r(s, a).

    On a grid, a reward for actions gives each cell four triangles, one for each direction.
    """
    reward = mdp.rewards if reward is None else reward
    table = (reward if isinstance(reward, TabularReward) else TabularReward(reward)).table
    if table.shape not in (mdp.shape[:1], mdp.shape) or not np.isfinite(table).all():
        raise ValueError(
            f"Expected finite rewards of shape {mdp.shape[:1]} or {mdp.shape}, got {table.shape}."
        )
    figure, ax = _canvas(mdp.grid)
    top = abs(table).max() or 1.0
    colours: dict[str, Any] = {"cmap": "RdBu", "vmin": -top, "vmax": top}
    if mdp.grid is None:
        drawn = _table(ax, table, colours)
    elif table.ndim == 1:
        drawn = ax.imshow(table.reshape(mdp.grid.shape), interpolation="nearest", **colours)
    else:
        drawn = _triangles(ax, mdp.grid, table, colours)
    figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label="reward")
    return save_figure(figure, path)


def plot_policy(mdp: MDP, policy: PolicyLike, path: PathLike | None = None) -> "Figure":
    """Draw π(a|s). On a grid, the length of an arrow is the probability of its action."""
    probabilities = mdp.probabilities(policy)
    figure, ax = _canvas(mdp.grid)
    if mdp.grid is None:
        drawn = _table(ax, probabilities, {"cmap": "Blues", "vmin": 0, "vmax": 1})
        figure.colorbar(drawn, ax=ax, label="probability")
        return save_figure(figure, path)

    states, actions = np.nonzero((probabilities > 0.05) & ~mdp.terminal[:, None])
    rows, columns = np.divmod(states, mdp.grid.shape[1])
    stride = -(-max(mdp.grid.shape) // MOST_MARKS)
    shown = (rows % stride == stride // 2) & (columns % stride == stride // 2)
    shown |= min(mdp.grid.shape) < stride
    down, right = (0.45 * stride * probabilities[states, actions] * MOVES[actions].T)[:, shown]
    ax.quiver(
        columns[shown], rows[shown], right, down, color="#0072b2", width=0.05 * stride,
        angles="xy", scale_units="xy", units="xy", scale=1, headlength=3.5, headaxislength=3.2,
    )  # fmt: skip
    return save_figure(figure, path)


def _canvas(grid: Array | None) -> tuple["Figure", "Axes"]:
    """Empty axes, with the walls and the letters of ``grid`` on top."""
    # matplotlib is slow to import, and most programs draw nothing.
    from matplotlib.figure import Figure

    height = 2.6 if grid is None else float(np.clip(4.6 * len(grid) / grid.shape[1], 1.5, 6))
    figure = Figure((8 if grid is None else 5.6, height + 0.3), dpi=130, layout="constrained")
    ax = figure.subplots()
    if grid is None:
        return figure, ax
    ax.imshow((grid == WALL)[..., None] * [0.3, 0.3, 0.3, 1], interpolation="nearest", zorder=2)
    ax.set(xticks=[], yticks=[])
    if max(grid.shape) <= MOST_MARKS:
        lines: dict[str, Any] = {"color": "#cccccc", "linewidth": 0.6, "zorder": 1.5}
        ax.hlines(np.arange(1, len(grid)) - 0.5, -0.5, grid.shape[1] - 0.5, **lines)
        ax.vlines(np.arange(1, grid.shape[1]) - 0.5, -0.5, len(grid) - 0.5, **lines)
        box = {"facecolor": "white", "linewidth": 0, "pad": 1}
        # F is FrozenLake's floor.
        for row, column in np.argwhere(~np.isin(grid, [".", "F", WALL])):
            ax.text(
                column - 0.3, row - 0.3, grid[row, column], ha="center", va="center", bbox=box,
                fontsize=min(11, 120 / max(grid.shape)), parse_math=False,
            )  # fmt: skip
    ax.set(xlim=(-0.5, grid.shape[1] - 0.5), ylim=(len(grid) - 0.5, -0.5))
    return figure, ax


def _table(ax: "Axes", table: Array, colours: dict[str, Any]) -> Any:
    rows = np.atleast_2d(table.T)
    ax.set(xlabel="state", ylabel="action" if table.ndim == 2 else "")
    ax.set_yticks(range(0, len(rows), -(-len(rows) // 10)) if table.ndim == 2 else [])
    ax.locator_params(axis="x", integer=True)
    return ax.imshow(rows, aspect="auto", interpolation="nearest", **colours)


def _triangles(ax: "Axes", grid: Array, table: Array, colours: dict[str, Any]) -> Any:
    centres = np.argwhere(np.ones(grid.shape))[:, None, None]
    across = MOVES[:, ::-1]
    corners = centres + np.stack([0 * MOVES, MOVES + across, MOVES - across], axis=1) / 2
    y, x = corners.reshape(-1, 2).T
    triangles = np.arange(len(x)).reshape(-1, 3)
    return ax.tripcolor(x, y, triangles=triangles, facecolors=table.ravel(), **colours)
