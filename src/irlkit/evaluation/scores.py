"""Plain figures: correlation with true returns, normalised scores and action shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from gymnasium import spaces

from irlkit.core.config import count
from irlkit.core.protocols import Reward
from irlkit.core.types import Array
from irlkit.data.demos import Demos
from irlkit.evaluation.scoring import step_rewards, steps_of
from irlkit.functional.statistics import mean_interval
from irlkit.loop.episodes import Evaluation

#: One return, those of an evaluation's episodes, or one entry for each seed.
Returns: TypeAlias = float | Evaluation | Array | Sequence[float | Evaluation]


@dataclass(frozen=True)
class Correlation:
    """How learned returns go with true ones."""

    pearson: float
    spearman: float
    #: The undiscounted sums, one for each episode or segment.
    learned: Array
    true: Array


@dataclass(frozen=True)
class Score:
    """A score on which random play is 0 and the expert 1."""

    mean: float
    #: A 95% bootstrap interval for the mean.
    interval: tuple[float, float]

    def __str__(self) -> str:
        return f"{self.mean:.2f} ({self.interval[0]:.2f} to {self.interval[1]:.2f})"


def return_correlation(reward: Reward, demos: Demos, *, segment: int | None = None) -> Correlation:
    """Correlate sums of ``reward`` with sums of the recorded rewards.

    The sums are over whole episodes, or over consecutive runs of ``segment`` steps, with each
    episode's remainder dropped. Where episodes differ in length, that alone can make their sums
    correlate; segments are free of this.
    """
    # scipy.stats takes half a second to import.
    from scipy.stats import rankdata

    _require_demos(demos)
    rewards = step_rewards(reward, demos)
    if demos.returns is None:
        raise ValueError("These episodes have no recorded rewards to correlate with.")
    parts = np.split(rewards, np.cumsum([len(episode) for episode in demos])[:-1])
    size = None if segment is None else count("segment", segment)
    learned, true = _sums(parts, size), _sums([np.asarray(e.rewards) for e in demos], size)
    unit = "episodes" if size is None else f"segments of {size} steps"
    if len(true) < 2:
        raise ValueError(f"A correlation needs at least 2 {unit}, but there are {len(true)}.")
    for name, sums in (("true", true), ("learned", learned)):
        if np.ptp(sums) == 0:
            raise ValueError(
                f"All {unit} have the same {name} return, {sums[0]:g}, so there is no "
                "correlation. Use play of mixed skill."
            )
    pearson = np.corrcoef(learned, true)[0, 1]
    spearman = np.corrcoef(rankdata(learned), rankdata(true))[0, 1]
    return Correlation(float(pearson), float(spearman), learned, true)


def normalised_score(returns: Returns, *, random: Returns, expert: Returns) -> Score:
    """(return − random) / (expert − random).

    The interval is over the episodes of one evaluation, or over the means of a list of them, one
    for each seed. The two baselines count as exact.
    """
    low, high = _values("random", random).mean(), _values("expert", expert).mean()
    if high <= low:
        raise ValueError(f"The expert's return, {high:g}, must be above random play's, {low:g}.")
    scores = (_values("returns", returns) - low) / (high - low)
    return Score(float(scores.mean()), mean_interval(scores))


def action_shares(demos: Demos) -> dict[int | tuple[int, ...], float]:
    """The share of steps on which each action was taken. MultiDiscrete actions are tuples."""
    _require_demos(demos)
    batch, task = steps_of(demos)
    if batch.actions is None:
        raise ValueError("These episodes have no actions.")
    if batch.actions.dtype.kind == "f":
        raise ValueError(f"Action shares need discrete actions, not {batch.actions.dtype} ones.")
    shares: dict[int | tuple[int, ...], float] = {}
    if isinstance(space := task.action_space, spaces.Discrete):
        shares = {int(space.start) + i: 0.0 for i in range(space.n)}
    for action, times in zip(*np.unique(batch.actions, axis=0, return_counts=True), strict=True):
        key = tuple(action.ravel().tolist()) if action.ndim else int(action)
        shares[key] = int(times) / len(batch)
    return shares


def _require_demos(demos: object) -> None:
    if not isinstance(demos, Demos):
        raise TypeError(f"Expected Demos, as collect_demos gives, got a {type(demos).__name__}.")


def _sums(episodes: list[Array], size: int | None) -> Array:
    runs = [x[: len(x) // size * size].reshape(-1, size) if size else x[None] for x in episodes]
    return np.concatenate([run.sum(axis=1, dtype=np.float64) for run in runs])


def _values(name: str, given: Returns) -> Array:
    plain: object = given.returns if isinstance(given, Evaluation) else given
    if isinstance(given, list | tuple):
        plain = [x.mean if isinstance(x, Evaluation) else x for x in given]
    values = np.atleast_1d(np.asarray(plain, np.float64))
    if values.ndim != 1 or not values.size or not np.isfinite(values).all():
        raise ValueError(f"{name} must be one or more finite returns, got {given!r:.60}.")
    return values
