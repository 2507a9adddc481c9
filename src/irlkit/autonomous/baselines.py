"""MEDAL's baselines. They take its arguments, and differ in where the backward policy leads."""

from dataclasses import dataclass, replace

import numpy as np

from irlkit.autonomous.base import Autonomous, q_values
from irlkit.autonomous.bonuses import Novelty
from irlkit.autonomous.turns import Turns, TurnsConfig, arrivals
from irlkit.core.config import check
from irlkit.core.transitions import Chosen, Transitions
from irlkit.core.types import Array, Metrics


class Naive(Autonomous):
    """SAC on the task's reward, with no backward policy. With resets, it is the episodic oracle."""

    def practise(self, batch: Transitions) -> Metrics:
        return self.agent.learn(batch)


class FBRL(Turns):
    """Forward-backward RL (Han et al. 2015; Eysenbach et al. 2018): go back to the start.

    The backward reward is −log(1 − C(s′)), where C knows the demonstrations' first states.
    """

    def targets(self, count: int) -> Chosen:
        return arrivals(self.prior, self.rng.choice(self.prior.bounds()[0], count))


class R3L(Turns):
    """R3L (Zhu et al. 2020): the backward policy seeks novelty, which spreads the starts.

    It needs no demonstrations.
    """

    needs_prior = False
    bonus: Novelty

    def make_bonus(self) -> Novelty:
        return Novelty(self.task, self.config.bonus, self.seed)

    def fit_bonus(self, batch: Transitions) -> Metrics:
        c, metrics = self.config.bonus, {}
        self.visited.add(batch)
        for _ in range(self.bonus_updates(batch)):
            rows = self.visited.rows(c.batch_size, self.rng)
            metrics = self.bonus.update((self.visited.data, rows))
        return metrics


@dataclass(frozen=True)
class VaPRLConfig(TurnsConfig):
    """Settings of :class:`VaPRL`."""

    #: ε: a start must have this value, where the demonstrations' best state has 1.
    threshold: float = 0.5
    #: Steps between choices of the subgoals.
    curriculum_every: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        check(self, "curriculum_every", fractions="threshold")


class VaPRL(Turns):
    """Value-accelerated persistent RL (Sharma et al. 2021): a curriculum of starts.

    Each demonstration gives the subgoal argmin_t {t : V(s_t) ≥ ε}: the state nearest to the start
    from which the forward policy does well. The subgoals move to the start as it learns. The
    backward reward is −log(1 − C(s′)), where C knows the subgoals.
    """

    state = (*Turns.state, "subgoals")
    settings = VaPRLConfig

    def prepare(self, trained: bool) -> None:
        super().prepare(trained)
        #: A row of the prior data for each demonstration.
        self.subgoals = np.flatnonzero(self.prior.last)

    def targets(self, count: int) -> Chosen:
        return arrivals(self.prior, self.rng.choice(self.subgoals, count))

    def fit_bonus(self, batch: Transitions) -> Metrics:
        if self.agent.updates and self.due(self.config.curriculum_every, batch):
            values = q_values(self.agent, replace(self.prior, actions=None))
            self.subgoals = curriculum(self.prior, values, self.config.threshold)
        depth = float(np.mean(self.subgoals - self.prior.bounds()[0]))
        return super().fit_bonus(batch) | {"subgoal_step": depth}


def curriculum(demos: Transitions, values: Array, threshold: float) -> Array:
    """The first row of each episode with ``threshold`` of the best value, or else its last."""
    floor = min(values.min(), 0)
    enough = values - floor >= threshold * (values.max() - floor)
    rows = np.flatnonzero(enough | demos.last)
    return rows[np.searchsorted(rows, demos.bounds()[0])]
