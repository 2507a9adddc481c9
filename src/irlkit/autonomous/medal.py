"""Matching expert distributions for autonomous learning (Sharma, Ahmad and Finn 2022)."""

from dataclasses import dataclass

from irlkit.autonomous.turns import Turns, TurnsConfig
from irlkit.core.transitions import Chosen


@dataclass(frozen=True)
class MEDALConfig(TurnsConfig):
    """Settings of :class:`MEDAL`."""


class MEDAL(Turns):
    """Learns a task without resets, by going back to the demonstrated states between attempts.

    A forward SAC maximises the task's reward, and is ``policy``. A backward SAC minimises the
    Jensen–Shannon divergence of its states from the demonstrations', by maximising
    Σ γ^t [−log(1 − C(s′))], where the classifier C has the label 1 for a demonstrated state and 0
    for one of its own. So attempts start from all along the way, both easy and hard.
    """

    settings = MEDALConfig

    def targets(self, count: int) -> Chosen:
        return self.prior, self.rng.integers(len(self.prior), size=count)
