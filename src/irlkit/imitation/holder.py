"""What every method shares that trains another learner on a reward of its own making."""

import numpy as np

from irlkit.core.learner import BaseLearner
from irlkit.core.protocols import Agent, Policy
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Array, Json
from irlkit.storage.files import fingerprint
from irlkit.storage.saving import Saveable


class AgentHolder(BaseLearner):
    """Leaves acting to ``agent``, and never sees the environment's reward."""

    uses_reward = False

    def __init__(self, env: AnyEnv | Task, agent: Agent, seed: int) -> None:
        super().__init__(env, seed)
        if not (hasattr(agent, "log_prob") and hasattr(agent, "task")):
            raise TypeError(f"learner must maximise a reward, as irlkit.PPO does; got {agent!r}.")
        agent.task.require_same_spaces(self.task, "The learner")
        self.agent = agent
        # Another stream than the agent's, which was given the same seed.
        self.rng = np.random.default_rng([seed, 1])

    @property
    def horizon(self) -> int:
        return self.agent.horizon

    @property
    def policy(self) -> Policy:
        """A snapshot of the agent's policy."""
        return self.agent.policy

    def plan(self, budget: int) -> None:
        super().plan(budget)
        self.agent.plan(self.agent.steps + budget - self.steps)

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        return self.agent.act(obs)

    def describe(self) -> Json:
        return {**super().describe(), "learner": self.agent.describe()}


def identify(given: object) -> str | None:
    """What a run records of an expert or a judge: a checksum, or the name where it is code."""
    if isinstance(given, Saveable):
        return fingerprint(given.to_state())
    return None if given is None else getattr(given, "__qualname__", type(given).__qualname__)
