"""What a reward responds to, in space and in time."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from irlkit.core import config
from irlkit.core.protocols import Reward
from irlkit.core.types import Array
from irlkit.data.demos import Demos
from irlkit.data.episode import Episode
from irlkit.evaluation.occlusion import saliency
from irlkit.evaluation.scoring import step_rewards, steps_of
from irlkit.report import style
from irlkit.report.timeline import Timeline
from irlkit.storage.atomic import PathLike, save_figure

#: Steps that are scored to find typical ones, or over which features' saliency is averaged.
SAMPLE = 256
MOST_FEATURES = 24


def plot_saliency(
    reward: Reward, demos: Demos | Episode, path: PathLike | None = None, *, count: int = 6
) -> Figure:
    """Show how far the reward moves when a part of the observation is hidden.

    Images give maps for ``count`` steps, from the highest reward in a sample to the lowest.
    Vectors give each feature's mean. See :func:`irlkit.evaluation.saliency`.
    """
    batch, task = steps_of(demos, reward)
    count, sample = config.count("count", count), style.spread(len(batch), SAMPLE)
    if not task.pixels:
        means = saliency(reward, batch, sample).mean(axis=0)
        names = _feature_names(batch.frames.dtype, batch.shape)
        return save_figure(_feature_bars(means, names), path)

    rewards = step_rewards(reward, batch.take(sample))
    ranks = np.linspace(0, len(sample) - 1, min(count, len(sample))).round().astype(int)
    chosen = np.argsort(-rewards, kind="stable")[ranks]
    maps = saliency(reward, batch, sample[chosen])
    pictures, top = style.pictures(task, batch.obs(sample[chosen])), maps.max() or 1.0
    aspect = float(np.clip(maps.shape[1] / maps.shape[2], 0.7, 1.5))
    figure = style.new_figure(1.4 * len(chosen) + 1.2, 2.8 * aspect + 0.3)
    grid = figure.subplots(2, len(chosen), squeeze=False)
    for (plain, hot), picture, heat, value in zip(
        grid.T, pictures, maps, rewards[chosen], strict=True
    ):
        style.show(plain, picture)
        plain.set_title(f"reward {value:.3g}", fontsize="medium")
        drawn = style.show(hot, heat, cmap="inferno", vmin=0, vmax=top)
        style.show(hot, picture, alpha=0.25)
    grid[0, 0].set_ylabel("frame")
    grid[1, 0].set_ylabel("saliency")
    figure.colorbar(drawn, cax=grid[1, -1].inset_axes((1.06, 0, 0.07, 1)), label="|Δ reward|")
    return save_figure(figure, path)


def plot_reward_over_time(
    reward: Reward, episode: Episode, path: PathLike | None = None, *, steps: int | None = None
) -> Figure:
    """Plot the reward along an episode, or along its first ``steps``.

    Where the episode has true rewards, sparse ones are marked as events and dense ones are drawn
    against an axis of their own.
    """
    timeline = Timeline.of(episode, reward, steps)
    assert timeline.rewards is not None
    figure = style.new_figure(9, 3)
    ax = figure.subplots()
    marker = "o" if timeline.steps == 1 else ""
    handles: list[Artist] = [
        *ax.plot(timeline.rewards, color=style.LINE, lw=1.2, marker=marker, label="learned reward")
    ]
    style.dress(ax, "step", "learned reward")
    ax.set_ylim(timeline.limits)
    if timeline.ending is not None:
        ax.set_title(f"the last step gives {timeline.ending:.3g}", loc="right", fontsize="small")
    for label, colour, when in timeline.events:
        where = ax.get_xaxis_transform()
        handles.append(ax.vlines(when, 0, 1, colour, lw=1, alpha=0.6, transform=where, label=label))
    if timeline.dense is not None:
        twin = ax.twinx()
        handles += twin.plot(timeline.dense, color=style.GAIN, lw=1, label="true reward")
        twin.set_ylabel("true reward")
        twin.spines["top"].set_visible(False)
    style.legend(figure, handles, loc="outside upper left", ncols=len(handles))
    return save_figure(figure, path)


def _feature_bars(means: Array, names: list[str]) -> Figure:
    shown = np.argsort(-means, kind="stable")[:MOST_FEATURES]
    figure = style.new_figure(7.5, 1 + 0.28 * len(shown))
    ax = figure.subplots()
    ax.barh(range(len(shown)), means[shown], color=style.LINE)
    ax.set_yticks(range(len(shown)), [names[i] for i in shown], parse_math=False)
    ax.invert_yaxis()
    which = "feature" if len(shown) == len(names) else f"top {len(shown)} of {len(names)} features"
    style.dress(ax, "mean |Δ reward| when the feature is hidden", which)
    return figure


def _feature_names(dtype: np.dtype[Any], shape: tuple[int, ...], name: str = "obs") -> list[str]:
    if dtype.names is None:
        return [f"{name}{list(place) or ''}" for place in np.ndindex(shape)]
    parts = {f"{name}.{key}": dtype[key] for key in dtype.names}
    return [n for key, part in parts.items() for n in _feature_names(part.base, part.shape, key)]
