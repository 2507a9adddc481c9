"""``write_report``: one HTML page for one run or many."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from irlkit.core.config import count
from irlkit.core.protocols import Encoder
from irlkit.core.types import Metrics, VectorEnv
from irlkit.functional.statistics import mean_interval
from irlkit.loop.stepper import require_vector_env
from irlkit.report.curves import draw_curves, plot_curves, series
from irlkit.report.gallery import gallery
from irlkit.report.markup import Html, document, left_out, picture, table, tag
from irlkit.report.runs import Folders, Run, read_groups
from irlkit.report.style import legend, new_figure
from irlkit.storage.atomic import PathLike, atomic

#: Metrics that get no small chart.
SHOWN_ELSEWHERE = ("steps", "seconds", "episodes", "return")
COLUMNS = 3


def write_report(
    runs: Folders | Mapping[str, Folders],
    path: PathLike,
    *,
    env: VectorEnv | None = None,
    encoder: Encoder | None = None,
    steps: int = 300,
) -> Path:
    """Write one self-contained HTML page of results, curves, settings and pictures.

    No code that a run's files name is run: an environment is rebuilt only if it is one of irlkit's
    games or is in Gymnasium's registry already. The page says what it leaves out, and why.

    Args:
        runs: A run's folder, a folder with runs under it, or a list of either. Runs that differ
            only in seed form a group. A mapping from labels to folders gives the groups itself.
        path: The file to write.
        env: Your own vector environment, used for the runs whose spaces it has. It is reset.
        encoder: An instance of your own encoder, as for :func:`~irlkit.load`.
        steps: How long each group's first run plays for its pictures.
    """
    if env is not None:
        require_vector_env(env)
    steps, groups = count("steps", steps), read_groups(runs)
    body = [tag("h2", "Results"), *_results(groups), tag("h2", "Curves"), *_curves(groups)]
    for label, (first, *others) in groups.items():
        body.append(tag("h2", label))
        if others:
            body.append(tag("p", f"From {first.name}, the first of {len(others) + 1} runs."))
        body += gallery(first, env, encoder, steps)
    page = document("irlkit report", *body, tag("h2", "Settings"), *_settings(groups))
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _results(groups: dict[str, list[Run]]) -> Iterator[Html]:
    rows = []
    for label, runs in groups.items():
        returns = _last(runs, "return")
        score = f"{np.mean(returns):.1f}" if returns else "none yet"
        if len(returns) > 1:
            score += " ({:.1f} to {:.1f})".format(*mean_interval(returns))
        rows.append([
            label, _setting(runs, "method"), _place(runs[0]), _setting(runs, "seed"),
            _span(_last(runs, "steps")), _span(_last(runs, "seconds")), score,
        ])  # fmt: skip
    yield table(["runs", "method", "environment", "seeds", "steps", "seconds", "return"], rows)
    yield tag(
        "p",
        "The return is the mean true return of the last training episodes, exploration included. "
        "Brackets and bands are 95% bootstrap intervals over seeds.",
    )


def _curves(groups: dict[str, list[Run]]) -> Iterator[Html]:
    """Returns compare only within an environment, so each has its own charts."""
    places: dict[str, dict[str, list[list[Metrics]]]] = {}
    for label, runs in groups.items():
        for run in runs:
            places.setdefault(_place(run), {}).setdefault(label, []).append(run.metrics)
    for place, here in places.items():
        logs = [rows for seeds in here.values() for rows in seeds]
        names = dict.fromkeys(name for rows in logs for row in rows for name in row)
        logged = [name for name in names if any(len(series(rows, name)) for rows in logs)]
        if "return" in logged:
            yield picture(plot_curves(here), "Return", f"The true return in training, on {place}.")
        else:
            yield left_out(f"the return on {place}", "No run has logged one.")
        if others := [name for name in logged if name not in SHOWN_ELSEWHERE]:
            charts = picture(_small_charts(here, others), "Other metrics", f"On {place}.")
            yield tag("details", tag("summary", f"Other metrics on {place}"), charts)


def _small_charts(groups: dict[str, list[list[Metrics]]], metrics: list[str]) -> Figure:
    rows = -(-len(metrics) // COLUMNS)
    figure = new_figure(9, 2.1 * rows + 0.25 * -(-len(groups) // COLUMNS))
    lines: dict[object, Line2D] = {}
    for number, metric in enumerate(metrics, 1):
        ax = figure.add_subplot(rows, COLUMNS, number)
        lines |= {line.get_label(): line for line in draw_curves(ax, groups, metric)}
        ax.locator_params(nbins=4)
    legend(figure, list(lines.values()), loc="outside upper left", ncols=COLUMNS)
    return figure


def _settings(groups: dict[str, list[Run]]) -> Iterator[Html]:
    names = dict.fromkeys(name for runs in groups.values() for run in runs for name in run.settings)
    rows = [[name, *(_setting(runs, name) for runs in groups.values())] for name in names]
    differing = [row for row in rows if len(set(row[1:]) - {""}) > 1]
    rest = table(["setting", *groups], [row for row in rows if row not in differing])
    if differing:
        yield table(["setting", *groups], differing)
        rest = tag("details", tag("summary", "Settings on which the runs agree"), rest)
    yield rest


def _setting(runs: list[Run], name: str) -> str:
    """Each value that ``name`` has in ``runs``."""
    values = [run.settings[name] for run in runs if name in run.settings]
    return ", ".join(dict.fromkeys(v if isinstance(v, str) else json.dumps(v) for v in values))


def _place(run: Run) -> str:
    return str(run.task.name or "an unnamed environment")


def _last(runs: list[Run], metric: str) -> list[float]:
    return [float(curve[-1, 1]) for run in runs if len(curve := series(run.metrics, metric))]


def _span(values: list[float]) -> str:
    ends = (min(values, default=0), max(values, default=0))
    return " to ".join(dict.fromkeys(f"{end:,.0f}" for end in ends))
