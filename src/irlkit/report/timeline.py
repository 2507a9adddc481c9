"""An episode's learned and true rewards, as the chart and the video both show them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from irlkit.core.config import count
from irlkit.core.protocols import Reward
from irlkit.core.types import Array
from irlkit.data.episode import Episode
from irlkit.evaluation.scoring import step_rewards, steps_of
from irlkit.report.style import GAIN, LOSS

#: True rewards on a larger share of the steps than this are a curve, not events.
SPARSE = 0.25


@dataclass(frozen=True)
class Timeline:
    """The first ``steps`` of an episode."""

    steps: int
    rewards: Array | None
    true: Array | None
    terminated: bool

    @classmethod
    def of(cls, episode: Episode, reward: Reward | None, steps: int | None) -> Self:
        """Score at most ``steps`` steps."""
        if not isinstance(episode, Episode):
            raise TypeError(f"Expected one episode, such as demos[0], got {episode!r:.80}.")
        steps = len(episode) if steps is None else min(len(episode), count("steps", steps))
        batch = steps_of(episode, reward)[0].take(np.arange(steps))
        rewards = None if reward is None else step_rewards(reward, batch)
        true = None if episode.rewards is None else np.asarray(episode.rewards)[:steps]
        return cls(steps, rewards, true, bool(batch.terminated[-1]))

    @property
    def limits(self) -> tuple[float, float]:
        """The range to draw. It leaves out the value of ending, which would flatten the rest."""
        assert self.rewards is not None
        usual = self.rewards[:-1] if self.terminated and self.steps > 1 else self.rewards
        margin = 0.08 * float(np.ptp(usual)) or 1.0
        return float(usual.min()) - margin, float(usual.max()) + margin

    @property
    def ending(self) -> float | None:
        """The last reward, if it lies outside ``limits``."""
        assert self.rewards is not None
        low, high = self.limits
        return None if low <= self.rewards[-1] <= high else float(self.rewards[-1])

    @property
    def dense(self) -> Array | None:
        """The true rewards, if they come too often to mark one by one."""
        often = self.true is not None and np.count_nonzero(self.true) > max(1, SPARSE * self.steps)
        return self.true if often else None

    @property
    def events(self) -> list[tuple[str, str, Array]]:
        """A label, a colour and the steps, for sparse true gains and for losses."""
        if self.true is None or self.dense is not None:
            return []
        kinds = (("true gain", GAIN, self.true > 0), ("true loss", LOSS, self.true < 0))
        return [(label, colour, np.flatnonzero(at)) for label, colour, at in kinds if at.any()]
