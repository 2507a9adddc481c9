"""Q-weighted adversarial learning (Chen, Sharma, Levine and Finn 2022)."""

from dataclasses import dataclass

import numpy as np

from irlkit.autonomous.bonuses import Classifier
from irlkit.autonomous.life import Life, LifeConfig
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Metrics


@dataclass(frozen=True)
class QWALEConfig(LifeConfig):
    """Settings of :class:`QWALE`."""


class QWALE(Life):
    """Finishes a task in one life, by heading for the prior states that are better than its own.

    SAC maximises r − w log(1 − C(s′)), where the classifier C minimises
    −E_prior[exp(Q(s, a) − b) log C(s′)] − E_life[log(1 − C(s′))]. Q is the critic from before the
    life, scaled to [0, 1] over the prior data, and b is its value of the latest step.
    """

    settings = QWALEConfig
    bonus: Classifier

    def make_bonus(self) -> Classifier:
        return Classifier(self.task, self.config.bonus, self.seed)

    def prepare(self, trained: bool) -> None:
        super().prepare(trained)
        self.floor = self.prior_values.min()
        #: Drawing a row in proportion to exp Q weights it so.
        self.masses = np.exp((self.prior_values - self.floor) / self.spread).cumsum(dtype=float)

    def fit_bonus(self, batch: Transitions, rows: Array) -> Metrics:
        latest = self.critic(batch.take(np.array([len(batch) - 1])))[0]
        # A critic may give any value to a state that it has never seen.
        baseline = float(np.clip((latest - self.floor) / self.spread, 0, 1))
        drawn = np.searchsorted(self.masses, self.rng.random(len(rows)) * self.masses[-1])
        log_weight = float(np.log(self.masses[-1] / len(self.prior))) - baseline
        metrics = self.bonus.update((self.prior, drawn), (self.lived.data, rows), log_weight)
        return metrics | {"baseline": baseline}
