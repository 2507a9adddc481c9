"""What the reset-free and single-life methods share: a SAC, prior data, and the end of a life."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from irlkit.core.config import check, fill
from irlkit.core.spaces import is_discrete
from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import AnyEnv, Array, Json, Metrics
from irlkit.data.demos import Demos, require_demos
from irlkit.imitation.holder import AgentHolder, identify
from irlkit.rl.sac import SAC, SACConfig
from irlkit.storage.files import fingerprint


def task_sac(env: AnyEnv | Task, demos: Demos | None = None) -> SACConfig:
    """The default settings of the SAC that does the task.

    Rewards are scaled so that the largest in ``demos`` is 10 if most are 0, and otherwise 1.
    Without any to go by, the reward is taken to be a sparse 1.
    """
    task, scale = Task.of(env), 10.0
    rewards = None if demos is None else _with_rewards(demos).rewards
    if rewards is not None and 0 < (largest := float(abs(rewards).max())) < np.inf:
        scale = (10 if np.mean(rewards == 0) > 0.5 else 1) / largest
    # Without resets a value may stand still for long, which gives it a deviation of 0. So vectors
    # that are of a good size already are left as they are.
    space = task.observation_space
    sized = isinstance(space, spaces.Box) and (abs(np.stack([space.low, space.high])) <= 5).all()
    shared = SACConfig(
        horizon=32, learning_rate=None if task.pixels else 1.5e-3, lr_schedule="linear", n_step=3,
        reward_scale=scale, normalise=task.pixels or not sized,
    )  # fmt: skip
    if is_discrete(task.action_space):
        # Any colder, a softmax saturates before the critic has seen a reward, and never recovers.
        return replace(shared, gamma=0.95, temperature=0.1, entropy_share=0.5)
    return replace(shared, gamma=0.98, temperature=0.01, entropy_deficit=0.5, actor_every=2)


@dataclass(frozen=True)
class AutonomousConfig:
    """Settings that all these methods share."""

    #: The SAC that does the task. None gives :func:`task_sac`, or the settings of ``learner``.
    sac: SACConfig | None = None
    #: Replaces that SAC's ``updates_per_step``: what trades time against steps.
    updates_per_step: float | None = None
    #: The share of each of its minibatches that comes from the prior data. At 0 they only seed
    #: its replay.
    prior_share: float = 0.25
    #: Without demonstrations, the prior data are this many of ``learner``'s latest steps.
    prior_steps: int = 50_000
    #: Stop when the first episode ends.
    single_life: bool = False

    def __post_init__(self) -> None:
        check(self, "updates_per_step prior_steps", fractions="prior_share")
        if not isinstance(self.sac, SACConfig | None):
            raise TypeError(f"{type(self).__name__}.sac must be a SACConfig, got {self.sac!r}.")


class Autonomous(AgentHolder):
    """Holds ``agent``, a SAC that learns the task. A method defines ``practise``.

    Args:
        env: Gives the spaces.
        demos: The prior data. They train the SAC too if they have actions and rewards.
        config: The method's settings.
        learner: A trained SAC, or one of these methods, to start from. It is left as it is.
        seed: Seeds the weights and all sampling.
    """

    state: ClassVar[tuple[str, ...]] = ("agent", "rng", "steps", "over", "succeeded")
    uses_reward = True
    settings: ClassVar[type[AutonomousConfig]] = AutonomousConfig
    #: Whether the method's own reward is made from the prior data.
    needs_prior: ClassVar[bool] = False
    agent: SAC

    def __init__(
        self,
        env: AnyEnv | Task,
        demos: Demos | None = None,
        config: AutonomousConfig | None = None,
        learner: "SAC | Autonomous | None" = None,
        seed: int = 0,
    ) -> None:
        trained = learner.agent if isinstance(learner, Autonomous) else learner
        if not isinstance(trained, SAC | None):
            raise TypeError(f"learner must be a trained irlkit.SAC, got {learner!r}.")
        self.config = c = fill(config, self.settings, {})
        demos = None if demos is None else require_demos(demos, env)
        inherited = trained and replace(trained.config, lr_schedule="constant")
        sac = c.sac or inherited or task_sac(env, demos)
        sac = replace(sac, updates_per_step=c.updates_per_step or sac.updates_per_step)
        super().__init__(env, SAC(env, sac, seed), seed)
        if trained:
            self.agent.start_from(trained)
        prior = Transitions.empty()
        if demos is not None:
            prior = _with_rewards(demos)
        elif trained and trained.replay:
            prior = trained.replay.latest(c.prior_steps)
        elif self.needs_prior:
            raise ValueError(f"{type(self).__name__} needs demos, or a learner that has trained.")
        self.prior = prior
        if prior.actions is not None and has_rewards(prior):
            self.agent.remember(prior)
            if c.prior_share:
                self.agent.mix(prior, c.prior_share)
        self._origin = {
            "prior": fingerprint(vars(prior)),
            "start": trained and identify(trained.policy),
        }
        #: Whether the single life has ended, and whether by a termination.
        self.over = self.succeeded = False
        self.prepare(trained is not None)

    def prepare(self, trained: bool) -> None:
        """Build the method's own parts. ``trained`` says that ``agent`` comes from a learner."""

    def practise(self, batch: Transitions) -> Metrics:
        """Update on new experience. ``steps`` already counts it."""
        raise NotImplementedError

    @property
    def finished(self) -> bool:
        return self.over

    def due(self, every: int, batch: Transitions) -> int:
        """How many multiples of ``every`` steps ``batch`` has passed."""
        return self.steps // every - (self.steps - len(batch)) // every

    def bonus_updates(self, batch: Transitions) -> int:
        """How many updates of the bonus are due after ``batch``."""
        every = self.config.bonus.every / self.agent.config.updates_per_step
        return self.due(max(1, round(every)), batch)

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        if self.config.single_life and len(obs) > 1:
            raise ValueError(
                f"A single life is one environment, not {len(obs)}. Make it with num_envs=1, or "
                "set single_life=False."
            )
        return self.choose(obs)

    def choose(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        """What ``act`` returns."""
        return self.agent.act(obs)

    def learn(self, batch: Transitions) -> Metrics:
        if self.config.single_life and (ends := batch.terminated | batch.truncated).any():
            batch = batch.take(np.arange(ends.argmax() + 1))
            self.over, self.succeeded = True, bool(batch.terminated[-1])
            if not self.succeeded:
                warnings.warn(
                    f"A time limit ended the life after {self.steps + len(batch):,} steps. Make "
                    "the environment with max_episode_steps=-1, or wrap it in ResetFree.",
                    stacklevel=2,
                )
        self.steps += len(batch)
        return self.practise(batch)

    def describe(self) -> Json:
        return {**super().describe(), **self._origin}


def _with_rewards(demos: Demos) -> Transitions:
    if demos.returns is None:
        return demos.transitions()
    recorded: list[Any] = [episode.rewards for episode in demos]
    return replace(demos.transitions(), rewards=np.concatenate(recorded).astype(np.float32))


def has_rewards(steps: Transitions) -> bool:
    """Whether every step has a finite reward."""
    return steps.rewards is not None and bool(np.isfinite(steps.rewards).all())


def q_values(agent: SAC, steps: Transitions) -> Array:
    """Q(s, a) for each step, where a is the agent's own action if the steps have none."""
    policy, found = agent.policy if steps.actions is None else None, []
    for start in range(0, len(steps), 1024):
        obs = steps.obs(rows := slice(start, start + 1024))
        found.append(agent.q_values(obs, policy(obs) if policy else steps.actions[rows]))  # type: ignore[index]
    return np.concatenate(found)
