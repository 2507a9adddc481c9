"""Book-keeping that every learner shares."""

from dataclasses import asdict
from typing import Any, ClassVar

import numpy as np

from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Json


class Stateful:
    """Gives ``state_dict`` and ``load_state_dict`` over the attributes named in ``state``."""

    state: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> Json:
        """Everything that changes while learning."""
        return {name: _capture(getattr(self, name)) for name in self.state}

    def load_state_dict(self, state: Json) -> None:
        """Continue from a ``state_dict``."""
        for name in self.state:
            setattr(self, name, _restore(getattr(self, name), state[name]))


def _restore(part: Any, saved: Any) -> Any:
    if isinstance(part, list):
        return [_restore(*pair) for pair in zip(part, saved, strict=True)]
    if isinstance(part, np.random.Generator):
        part.bit_generator.state = saved
    elif hasattr(part, "load_state_dict"):
        part.load_state_dict(saved)
    else:
        return saved
    return part


def _capture(part: Any) -> Any:
    if isinstance(part, list):
        return [_capture(item) for item in part]
    if isinstance(part, np.random.Generator):
        return part.bit_generator.state
    return part.state_dict() if hasattr(part, "state_dict") else part


class BaseLearner(Stateful):
    """The parts of :class:`~irlkit.Learner` that hold no algorithm."""

    config: Any
    uses_reward = True

    def __init__(self, env: AnyEnv | Task, seed: int) -> None:
        self.task = Task.of(env)
        self.seed = int(seed)
        self.rng = np.random.default_rng(seed)
        self.steps = 0
        self.budget = 0

    @property
    def finished(self) -> bool:
        """Whether to stop before the budget is spent."""
        return False

    @property
    def remaining(self) -> float:
        """The share of the budget that is left, from 1 down to 0."""
        return max(0.0, 1 - self.steps / self.budget) if self.budget else 1.0

    def plan(self, budget: int) -> None:
        """Take note of the lifetime total of steps."""
        self.budget = budget

    def describe(self) -> Json:
        """Everything that tells this run from another."""
        return {"method": type(self).__name__, "config": asdict(self.config), "seed": self.seed}
