"""Clips of play, and which of them are better than which."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from irlkit.core.learner import Stateful
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array
from irlkit.data.episode import Episode
from irlkit.data.replay import Segments
from irlkit.irl.trajectories import Held, join

#: Gives each clip a number, higher for a better one; or None, to pass.
Judge: TypeAlias = Callable[[list[Episode]], Any]
#: Each lists the numbers of some episodes, best first. A preference is a ranking of two.
Rankings: TypeAlias = Sequence[Sequence[int]]


class Comparisons(Stateful):
    """Runs of steps, and pairs of their numbers."""

    state = ("clips", "pairs", "chances")

    def __init__(self) -> None:
        self.clips = Held()
        self.pairs: Array = np.zeros((0, 2), np.int64)
        #: That the first of each pair is the better: 1, or ½ for a tie.
        self.chances: Array = np.zeros(0, np.float32)

    def __len__(self) -> int:
        return len(self.pairs)

    def add(self, clips: Transitions, verdicts: Sequence[tuple[Array, Array]]) -> None:
        """Each verdict has the numbers of some runs of ``clips``, and a score for each."""
        known = np.count_nonzero(self.clips.data.last)
        self.clips.data = join([self.clips.data, clips]) if known else replace(clips, extras={})
        pairs, chances = [self.pairs], [self.chances]
        for numbers, scores in verdicts:
            a, b = np.triu_indices(len(numbers), 1)
            a, b = np.where(scores[a] >= scores[b], [a, b], [b, a])
            pairs.append(known + np.stack([numbers[a], numbers[b]], axis=1))
            chances.append(np.where(scores[a] == scores[b], 0.5, 1).astype(np.float32))
        self.pairs, self.chances = np.concatenate(pairs), np.concatenate(chances)

    def draw(self, count: int, length: int, rng: np.random.Generator) -> tuple[Segments, Array]:
        """Windows of ``count`` pairs, the better and the worse in turn, and the pairs' chances."""
        starts, lengths = self.clips.data.bounds()
        chosen = rng.integers(len(self), size=count)
        clips = self.pairs[chosen].ravel()
        length = min(length, lengths.max())
        starts, lengths = starts[clips, None], lengths[clips, None]
        ages = rng.integers(np.maximum(lengths - length, 0) + 1) + np.arange(length)
        rows, real = starts + np.minimum(ages, lengths - 1), ages < lengths
        return Segments(rows, real, ~real & self.clips.data.terminated[rows]), self.chances[chosen]

    def endings(self) -> Array:
        """Terminations and steps: of the better of each pair, and of the worse."""
        starts, lengths = self.clips.data.bounds()
        counts = np.stack([self.clips.data.terminated[starts + lengths - 1], lengths], axis=1)
        return counts[self.pairs[self.chances == 1]].sum(axis=0)  # type: ignore[no-any-return]


def read_rankings(rankings: Rankings, episodes: int) -> list[tuple[Array, Array]]:
    """Check ``rankings`` of that many episodes, and turn them into verdicts."""
    if not isinstance(rankings, list | tuple | np.ndarray) or not len(rankings):
        raise ValueError(f"rankings must be a list of lists of episode numbers: {rankings!r:.60}.")
    for ranking in rankings:
        listed = isinstance(ranking, list | tuple | range | np.ndarray)
        valid = listed and all(isinstance(i, Integral) and 0 <= int(i) < episodes for i in ranking)
        if not valid or not 2 <= len(ranking) == len(set(ranking)):
            raise ValueError(
                "Each of the rankings must list two or more different episodes, best first, by "
                f"their numbers from 0 to {episodes - 1}. Got {ranking!r:.60}."
            )
    return [(np.array(ranking, np.int64), -np.arange(len(ranking))) for ranking in rankings]


def ask(judge: Judge, clips: Transitions, numbers: Array) -> Array | None:
    """The judge's scores for those runs of ``clips``, which it is shown without rewards."""
    starts, lengths = clips.bounds()
    shown = []
    for start, length in zip(starts[numbers], lengths[numbers], strict=True):
        steps = clips.take(np.arange(start, start + length))
        observations = np.concatenate([steps.obs(), steps.next_obs(slice(-1, None))])
        shown.append(Episode(observations, steps.actions, None, bool(steps.terminated[-1])))
    if (answer := judge(shown)) is None:
        return None
    scores = np.asarray(answer)
    if scores.shape != numbers.shape or scores.dtype.kind not in "biuf" or np.isnan(scores).any():
        raise ValueError(
            f"The judge must return {len(numbers)} numbers, one for each clip, or None to pass. "
            f"Got {answer!r:.60}."
        )
    return scores
