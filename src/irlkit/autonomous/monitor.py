"""The two evaluations of autonomous RL (Sharma et al. 2022, EARL): deployed and continuing."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irlkit.core.config import count
from irlkit.core.protocols import Learner, Policy
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Json, Metrics, VectorEnv
from irlkit.loop.episodes import collect_demos


class Deployed(NamedTuple):
    """Means over episodes that begin with a reset."""

    #: The share that terminate before the time limit.
    success: float
    returns: float


def deployed(policy: Policy, env: VectorEnv, episodes: int = 100, seed: int = 0) -> Deployed:
    """What ``policy`` would achieve if learning stopped now. ``env`` must have its resets."""
    played = collect_demos(policy, env, episodes, seed=seed)
    assert played.returns is not None
    return Deployed(float(np.mean([e.terminated for e in played])), float(played.returns.mean()))


class Monitor:
    """Any learner, with both evaluations in its metrics. Give it to ``train`` in its place.

    After each ``every`` steps, ``curve`` gains the :func:`deployed` success and return in ``env``,
    and ``continuing``: the mean reward a step over the whole of training so far. The learner sees
    none of them, nor any reward that it would not have seen.
    """

    uses_reward = True

    def __init__(
        self, learner: Learner, env: VectorEnv, every: int = 10_000, episodes: int = 100
    ) -> None:
        if not isinstance(learner, Learner):
            raise TypeError(f"Expected a learner, such as irlkit.MEDAL(...), got {learner!r}.")
        learner.task.require_same_spaces(Task.of(env), "The learner")
        self.learner, self.env, self.task, self.seed = learner, env, learner.task, learner.seed
        self.every, self.episodes = count("every", every), count("episodes", episodes)
        self.steps = self.budget = learner.steps
        self.earned, self.counted = 0.0, 0
        self.curve: list[Metrics] = []

    @property
    def horizon(self) -> int:
        return self.learner.horizon

    @property
    def brief_episodes(self) -> int:
        return getattr(self.learner, "brief_episodes", 0)

    @property
    def finished(self) -> bool:
        return self.learner.finished

    @property
    def policy(self) -> Policy:
        return self.learner.policy

    @property
    def reward(self) -> object:
        return getattr(self.learner, "reward", None)

    @property
    def encoder(self) -> object:
        return getattr(self.learner, "encoder", None)

    def plan(self, budget: int) -> None:
        self.budget = budget
        self.learner.plan(budget)

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        return self.learner.act(obs)

    def learn(self, batch: Transitions) -> Metrics:
        if batch.rewards is not None:
            self.earned += float(batch.rewards.sum())
            self.counted += len(batch)
        seen = batch if self.learner.uses_reward else replace(batch, rewards=None)
        metrics = self.learner.learn(seen)
        before, self.steps = self.steps, self.learner.steps
        over = self.steps >= self.budget or self.finished
        if over or self.steps // self.every > before // self.every:
            success, returns = deployed(self.policy, self.env, self.episodes, self.seed)
            self.curve.append({
                "steps": self.steps, "deployed_success": success, "deployed_return": returns,
                "continuing": self.earned / max(self.counted, 1),
            })  # fmt: skip
        return metrics | (self.curve[-1] if self.curve else {}) | {"steps": self.steps}

    def describe(self) -> Json:
        return {**self.learner.describe(), "monitor": [self.every, self.episodes]}

    def state_dict(self) -> Json:
        own = [self.earned, self.counted, self.curve]
        return {"learner": self.learner.state_dict(), "monitor": own}

    def load_state_dict(self, state: Json) -> None:
        self.learner.load_state_dict(state["learner"])
        self.earned, self.counted, curve = state["monitor"]
        self.steps, self.curve = self.learner.steps, list(curve)
