"""What every method shares that learns a reward, and trains an agent on it."""

import warnings
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from irlkit.core.config import check
from irlkit.core.protocols import Agent, Encoder
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.data.demos import Demos
from irlkit.encoders.base import Reconstructor
from irlkit.encoders.fit import fit_encoder
from irlkit.imitation.holder import AgentHolder
from irlkit.rewards.heads import HeadShape
from irlkit.rewards.model import RewardModel
from irlkit.rl.off_policy import OffPolicy
from irlkit.rl.ppo import PPO, PPOConfig
from irlkit.storage.files import fingerprint
from irlkit.storage.saving import encoder_state

#: The reward's normaliser weighs about this many of the latest steps.
NORMALISER_MEMORY = 20_000
#: An off-policy agent's rollouts last at least this long, since segments cannot span two.
SHORTEST_ROLLOUT = 32


@dataclass(frozen=True)
class RewardConfig:
    """Settings that every reward learner has. Fields left at None are chosen from the spaces."""

    #: Settings of the PPO that is built when no ``learner`` is given.
    ppo: PPOConfig | None = None
    _: KW_ONLY
    #: False lets the reward read the action too. It then imitates sooner, and transfers worse.
    state_only: bool = True
    head: HeadShape = field(default_factory=HeadShape)
    #: Bounds the standardised reward.
    reward_clip: float = 20.0
    #: Learn what ending an episode is worth. Off by default for the arcade games, whose frames
    #: do not show the score or the lives: there, learners bootstrap through an episode's end.
    absorbing: bool | None = None

    def __post_init__(self) -> None:
        check(self, "reward_clip")


def reward_defaults(task: Task) -> dict[str, Any]:
    """Values for the unset fields of :class:`RewardConfig`."""
    return {"absorbing": not task.arcade, "ppo": PPOConfig()}


class RewardLearner(AgentHolder):
    """Holds a reward ``model`` and an agent, by default a new PPO."""

    model: RewardModel

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos | None,
        config: Any,
        learner: Agent | None,
        seed: int,
    ) -> None:
        super().__init__(env, PPO(env, config.ppo, seed) if learner is None else learner, seed)
        self.config, self.demos = config, demos
        if demos is not None and not (config.state_only or demos.has_actions):
            raise ValueError(
                "A reward of states and actions needs actions, and these demonstrations have "
                "none. Set state_only=True."
            )

    def fitted(self, encoder: Encoder | None) -> Encoder | None:
        """``encoder``, or a fitted copy if it is a built-in one that was never fitted."""
        if not isinstance(encoder, Reconstructor) or encoder.fitted:
            return encoder
        if self.demos is None:
            raise ValueError("Without demonstrations, fit the encoder first: see fit_encoder.")
        return fit_encoder(deepcopy(encoder), self.demos, seed=self.seed)

    def new_model(self, encoder: Encoder | None, points: int = 0) -> RewardModel:
        """A reward as the config describes it."""
        c = self.config
        return RewardModel(
            self.task, encoder, c.head, self.agent.gamma, c.reward_clip, c.absorbing, c.state_only,
            points,
        )  # fmt: skip

    def count_expert_endings(self, expert: Transitions) -> None:
        """Note how often the expert terminates, and warn where the flags look forgotten."""
        self.model.count_endings(expert, expert=True)
        limit, lengths = self.task.time_limit, expert.bounds()[1]
        short = limit and np.median(lengths) < limit - 1
        if self.config.absorbing and short and not expert.terminated.any():
            warnings.warn(
                "The demonstrations stop before the time limit, but none is marked as terminated, "
                "so they are taken for cut recordings of an expert that avoids ending. If they end "
                "at a goal, give their last observations and `terminated` flags.",
                stacklevel=4,
            )

    @property
    def horizon(self) -> int:
        return max(super().horizon, SHORTEST_ROLLOUT if isinstance(self.agent, OffPolicy) else 0)

    @property
    def reward(self) -> RewardModel:
        """A snapshot of the reward."""
        return self.model.snapshot()

    @property
    def encoder(self) -> Encoder | None:
        """The frozen copy of the encoder."""
        return self.model.encoder.encoder if self.model.encoder else None

    def relabel(self, batch: Transitions, raw: Array | None) -> Transitions:
        """The agent's view of experience. ``raw`` is its g, where that is known already."""
        return self.model.view(batch, raw)

    def teach(self, batch: Transitions) -> Metrics:
        """Standardise the reward on new, encoded experience, and let the agent learn from that."""
        raw = self.model.raw_steps(batch)
        self.model.fit_moments(raw, NORMALISER_MEMORY)
        metrics = self.agent.learn(batch, lambda b: self.relabel(b, raw if b is batch else None))
        self.steps += len(batch)
        return metrics

    def describe(self) -> Json:
        encoder = None
        if self.encoder is not None:
            encoder = f"{type(self.encoder).__name__} {fingerprint(encoder_state(self.encoder))}"
        demos = None if self.demos is None else self.demos.fingerprint()
        return {**super().describe(), "demos": demos, "encoder": encoder}
