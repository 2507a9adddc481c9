"""The contracts between the loop, the learners and the user's own parts."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, runtime_checkable

from torch import Tensor

from irlkit.core.task import Task
from irlkit.core.transitions import Transitions
from irlkit.core.types import Array, Json, Metrics

#: A learned reward as a view of experience: the same steps, with other rewards.
RewardView: TypeAlias = Callable[[Transitions], Transitions]


class Policy(Protocol):
    """Any callable from a batch of observations to a batch of actions."""

    def __call__(self, obs: Any, /) -> Array:
        """Choose one action for each observation."""


class Reward(Protocol):
    """Any callable from a batch of transitions to one float each."""

    def __call__(
        self, obs: Any, actions: Any, next_obs: Any, terminated: Array | None = None, /
    ) -> Array:
        """Score each transition."""


@runtime_checkable
class Encoder(Protocol):
    """Anything that maps frames to latents."""

    def encode(self, x: Tensor) -> Tensor:
        """Encode a float32 batch. Images are ``(batch, channels, height, width)`` in [0, 1]."""


@runtime_checkable
class Learner(Protocol):
    """What :func:`~irlkit.train` needs. A learner never steps an environment itself."""

    #: The spaces that the learner was built for.
    task: Task
    seed: int
    #: Lifetime environment steps, or gradient steps where ``horizon`` is 0.
    steps: int
    #: If false, the loop removes the environment's rewards from every batch.
    uses_reward: bool

    @property
    def horizon(self) -> int:
        """Steps to take in each environment before the next ``learn``; 0 for none."""

    @property
    def finished(self) -> bool:
        """Whether to stop before the budget is spent."""

    @property
    def policy(self) -> Policy:
        """A snapshot of the current policy."""

    def plan(self, budget: int) -> None:
        """Take note of the lifetime total of steps, which schedules decay towards."""

    def act(self, obs: Array) -> tuple[Array, dict[str, Array]]:
        """Choose actions. The second value comes back in ``batch.extras``."""

    def learn(self, batch: Transitions) -> Metrics:
        """Update on new experience, and advance ``steps``."""

    def describe(self) -> Json:
        """Everything that tells this run from another: method, settings, seed and data."""

    def state_dict(self) -> Json:
        """Nested dictionaries and lists of tensors, arrays and JSON values."""

    def load_state_dict(self, state: Json) -> None:
        """Continue from a ``state_dict``."""


class Agent(Learner, Protocol):
    """A learner that maximises a reward, and so can play the generator inside AIRL or GAIL."""

    @property
    def gamma(self) -> float:
        """The discount, which shaping and the value of ending an episode must share."""

    def learn(self, batch: Transitions, view: RewardView | None = None) -> Metrics:
        """Update, passing all experience through ``view`` when it is read."""

    def log_prob(self, obs: Array, actions: Array) -> Tensor:
        """log π(a|s) for each pair, without gradients."""


def require_policy(policy: object, task: Task, what: str) -> None:
    """Raise unless ``policy``, which ``what`` names, can act in ``task``."""
    if isinstance(policy, Learner) or not callable(policy):
        raise TypeError(
            f"{what} must be a policy, such as learner.policy, not a {type(policy).__name__}."
        )
    task.admit(policy, what)


def require_reward(reward: object, task: Task) -> None:
    """Raise unless ``reward`` can score the steps of ``task``."""
    if not callable(reward) or getattr(reward, "kind", None) in ("policy", "encoder"):
        raise TypeError(
            f"Expected a reward, such as airl.reward or irlkit.load(path), got {reward!r:.80}."
        )
    task.admit(reward, "This reward")
