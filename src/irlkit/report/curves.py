"""Learning curves, with an interval over seeds."""

import os
from collections.abc import Mapping, Sequence
from itertools import cycle, product
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from irlkit.core.types import Array, Metrics
from irlkit.functional.statistics import mean_interval
from irlkit.loop.run_folder import read_metrics
from irlkit.report.style import COLOURS, INK, dress, legend, new_figure
from irlkit.storage.atomic import PathLike, save_figure

#: A run's folder, or the rows of metrics that ``train`` returned.
Run: TypeAlias = PathLike | Sequence[Metrics]
Seeds: TypeAlias = Run | Sequence[Run]

#: Seeds are compared at no more than this many steps, since each takes a bootstrap.
GRID = 60
DASHES = ("--", ":", "-.", (0, (8, 3)), (0, (5, 2, 1, 2, 1, 2)))


def plot_curves(
    runs: Seeds | Mapping[str, Seeds],
    path: PathLike | None = None,
    *,
    metric: str = "return",
    baselines: Mapping[str, float] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot ``metric`` against steps, and write the figure to ``path`` if one is given.

    Args:
        runs: A run, a list of runs (seeds), or a mapping from labels to either. A run is a folder
            or a list of rows of metrics. Seeds are drawn as their mean, with its 95% bootstrap
            interval, over the steps that all of them cover; beyond those, each is a faint line.
        path: The suffix gives the format.
        metric: A key of the rows.
        baselines: Horizontal lines, by label.
        ax: Draws here, and not in a new figure.
    """
    if not isinstance(runs, Mapping):
        runs = {Path(runs).resolve().name if isinstance(runs, str | os.PathLike) else "": runs}
    groups = {str(label): _seeds(seeds) for label, seeds in runs.items()}
    known = {key for seeds in groups.values() for rows in seeds for row in rows for key in row}
    # A short run may not have finished an episode yet, which leaves its curve empty.
    if metric not in known and not (metric == "return" and "episodes" in known):
        raise ValueError(f"No run has values of {metric!r}. The metrics are: {sorted(known)}.")
    own = ax is None
    ax = new_figure(7.5, 3.8).subplots() if ax is None else ax
    lines = draw_curves(ax, groups, metric)
    for (label, level), dashes in zip((baselines or {}).items(), cycle(DASHES)):
        lines.append(ax.axhline(level, color=INK, lw=1, ls=dashes, label=str(label)))
    if named := [line for line in lines if line.get_label()]:
        legend(ax, named, **({"loc": "upper left", "bbox_to_anchor": (1, 1)} if own else {}))
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return save_figure(figure, path)


def draw_curves(ax: Axes, groups: Mapping[str, list[list[Metrics]]], metric: str) -> list[Line2D]:
    """Draw each group that has ``metric``, in a style that its position decides."""
    lines = []
    styles = cycle(product(("-", *DASHES), COLOURS))
    for (label, seeds), (dashes, colour) in zip(groups.items(), styles, strict=False):
        curves = [curve for rows in seeds if len(curve := series(rows, metric))]
        if not curves:
            continue
        steps, values = _aligned(curves)
        if len(curves) > 1:
            low, high = np.reshape([mean_interval(column) for column in values.T], (-1, 2)).T
            ax.fill_between(steps, low, high, color=colour, alpha=0.18, lw=0)
        first, last = (steps[0], steps[-1]) if len(steps) else (np.inf, -np.inf)
        for x, y in (curve.T for curve in curves):
            if x[0] < first or x[-1] > last:
                beyond = np.where((first < x) & (x < last), np.nan, y)
                ax.plot(x, beyond, color=colour, lw=0.8, alpha=0.4)
        marker = "o" if len(steps) == 1 else ""
        [line] = ax.plot(steps, values.mean(0), color=colour, ls=dashes, lw=1.6, marker=marker)
        line.set_label(label)
        lines.append(line)
    dress(ax, "steps", metric.replace("_", " "))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    return lines


def series(rows: Sequence[Metrics], metric: str) -> Array:
    """``(n, 2)`` steps and values, of the rows that have a finite ``metric``."""
    points = np.array([(row["steps"], row[metric]) for row in rows if metric in row], float)
    finite: Array = points[np.isfinite(points.reshape(-1, 2)[:, 1])]
    return finite


def _aligned(curves: list[Array]) -> tuple[Array, Array]:
    """The steps that all curves cover, and their ``(curves, steps)`` values there."""
    steps = np.unique(np.concatenate([curve[:, 0] for curve in curves]))
    steps = steps[
        (steps >= max(c[0, 0] for c in curves)) & (steps <= min(c[-1, 0] for c in curves))
    ]
    if len(curves) > 1 and len(steps) > GRID:
        steps = np.linspace(steps[0], steps[-1], GRID)
    return steps, np.array([np.interp(steps, curve[:, 0], curve[:, 1]) for curve in curves])


def _seeds(runs: Any) -> list[list[Metrics]]:
    if isinstance(runs, str | os.PathLike):
        return [read_metrics(runs)]
    if not isinstance(runs, Sequence):
        raise TypeError(f"Expected a run folder or a list of rows of metrics, got {runs!r:.80}.")
    if not all(isinstance(row, Mapping) for row in runs):
        return [rows for run in runs for rows in _seeds(run)]
    if not all("steps" in row for row in runs):
        raise ValueError("Every row of metrics needs the key 'steps'.")
    return [list(runs)]
