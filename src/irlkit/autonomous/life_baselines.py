"""QWALE's baselines. They take its arguments, and differ in the bonus."""

from dataclasses import dataclass

from irlkit.autonomous.bonuses import Classifier, Novelty
from irlkit.autonomous.life import Life, LifeConfig
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Metrics


class FineTune(Life):
    """SAC goes on learning from the task's reward alone."""

    needs_prior = False

    def make_bonus(self) -> None:
        return None


class FineTuneRND(Life):
    """SAC with a bonus for states that are new in this life (Burda et al. 2019)."""

    bonus: Novelty

    def make_bonus(self) -> Novelty:
        return Novelty(self.task, self.config.bonus, self.seed)

    def fit_bonus(self, batch: Transitions, rows: Array) -> Metrics:
        return self.bonus.update((self.lived.data, rows))


@dataclass(frozen=True)
class LifeGAILConfig(LifeConfig):
    """Settings of :class:`LifeGAIL`."""

    #: True is GAIL-s, and False is GAIL-sa, whose classifier also reads the action.
    state_only: bool = True


class LifeGAIL(Life):
    """SAC with the bonus −log(1 − C), where C tells the unweighted prior data from the life."""

    settings = LifeGAILConfig
    bonus: Classifier

    def make_bonus(self) -> Classifier:
        if not self.config.state_only and self.prior.actions is None:
            raise ValueError("state_only=False needs demonstrations with actions.")
        return Classifier(self.task, self.config.bonus, self.seed, self.config.state_only)

    def fit_bonus(self, batch: Transitions, rows: Array) -> Metrics:
        drawn = self.rng.integers(len(self.prior), size=len(rows))
        return self.bonus.update((self.prior, drawn), (self.lived.data, rows))
