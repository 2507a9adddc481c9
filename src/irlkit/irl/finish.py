"""AIRL's last stage: the reward is frozen, and the agent also clones the demonstrations."""

from irlkit.core.learner import Stateful
from irlkit.core.protocols import Agent
from irlkit.core.transitions import Transitions
from irlkit.core.types import Json, Metrics
from irlkit.rewards.model import RewardModel
from irlkit.rl.ppo import PPO, Cloning


class Finish(Stateful):
    """Takes the last ``share`` of the steps.

    It comes last so that the reward is made against an agent that has nothing else to go by.
    The cloning fades out, so that the reward can mend what a clone gets wrong.
    """

    state = ("start", "end")

    def __init__(self, agent: Agent, expert: Transitions, share: float, weight: float) -> None:
        if not isinstance(agent, PPO) or expert.actions is None:
            raise ValueError("cloning_share needs demonstrations with actions, and PPO as learner.")
        self.agent, self.expert, self.share, self.weight = agent, expert, share, weight
        self.start = self.end = 0
        #: What the agent maximises. It is taken when the stage starts, or resumes.
        self.reward: RewardModel | None = None

    def plan(self, steps: int, budget: int) -> None:
        """Divide the steps to come. So the reward also learns in each extension of a run."""
        if budget not in (steps, self.end):
            self.reward = None
            self.start, self.end = budget - round(self.share * (budget - steps)), budget

    def load_state_dict(self, state: Json) -> None:
        super().load_state_dict(state)
        self.reward = None

    def learn(self, batch: Transitions, steps: int) -> Metrics:
        """Update the agent, after ``steps`` steps of the run."""
        assert self.reward
        # The learning rate starts afresh: the tail of the game's is too low to change the policy.
        remaining = max(self.end - steps, 0) / max(self.end - self.start, 1)
        self.agent.cloning = Cloning(self.expert, self.weight * remaining, remaining)
        try:
            return self.agent.learn(batch, self.reward.view)
        finally:
            self.agent.cloning = None
