"""What the inverse methods share: linear rewards, demonstrations and results."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from irlkit.core.types import Array
from irlkit.tabular import checks
from irlkit.tabular.mdp import MDP, PolicyLike
from irlkit.tabular.sampling import Trajectory
from irlkit.tabular.tables import TabularPolicy, TabularReward


class ConvergenceWarning(UserWarning):
    """A method returned a result that should not be trusted yet."""


class EpisodeLike(Protocol):
    """T + 1 states and T actions."""

    @property
    def observations(self) -> Array: ...

    @property
    def actions(self) -> Array | None: ...


Episodes: TypeAlias = Iterable[EpisodeLike]
Expert: TypeAlias = Episodes | PolicyLike


@dataclass(frozen=True, eq=False)
class Fit:
    """What an inverse method found."""

    reward: TabularReward
    policy: TabularPolicy
    #: One weight for each feature.
    weights: Array


class Features:
    """φ, for the rewards r = w · φ.

    ``(S, K)`` describes the state that a step enters, and ``(S, A, K)`` or ``(S·A, K)`` the
    state and action that it starts with. Matrices may be sparse. The default is one-hot states.
    """

    def __init__(self, mdp: MDP, features: Any = None) -> None:
        states, actions = self._shape = mdp.shape
        given = sparse.eye_array(states) if features is None else features
        given = given if sparse.issparse(given) else np.asarray(given, np.float64)
        if given.shape[:-1] not in ((states,), mdp.shape, (states * actions,)) or 0 in given.shape:
            raise ValueError(
                f"features must have shape ({states}, K), ({states}, {actions}, K) or "
                f"({states * actions}, K), got {given.shape}."
            )
        self.size: int = given.shape[-1]
        self._on_entry = given.shape[:-1] == (states,)
        self._given = sparse.csr_array(given.reshape((-1, self.size)), dtype=np.float64)
        if not np.isfinite(self._given.data).all():
            raise ValueError("A feature is NaN or infinite.")
        pairs = mdp.transitions @ self._given if self._on_entry else self._given
        #: The expected features of each state and action, ``(S·A, K)``; 0 once an episode is over.
        self.matrix = sparse.diags_array(1.0 - mdp.terminal.repeat(actions)) @ pairs

    def rewards(self, weights: Array) -> Array:
        """r(s, a), of shape ``(S, A)``."""
        return np.reshape(self.matrix @ weights, self._shape)

    def total(self, visits: Array) -> Array:
        """Σ visits(s, a) φ(s, a), of shape ``(K,)``."""
        return np.asarray(self.matrix.T @ visits.ravel())

    def reward(self, weights: Array) -> TabularReward:
        """The callable reward."""
        table = self._given @ weights
        return TabularReward(table if self._on_entry else table.reshape(self._shape))


def is_policy(expert: Any) -> bool:
    """Whether ``expert`` is a policy or its table, and not episodes."""
    if isinstance(expert, list | tuple):
        return bool(expert) and not hasattr(expert[0], "observations")
    return callable(expert) or isinstance(expert, np.ndarray)


def read(mdp: MDP, demos: Any) -> list[Trajectory]:
    """The episodes without their rewards, checked against ``mdp`` and cut at a terminal state."""
    if is_policy(demos) or not isinstance(demos, Iterable):
        raise TypeError(
            f"Expected episodes, such as tabular.sample(mdp, policy), got a {type(demos).__name__}."
        )
    episodes = []
    for i, episode in enumerate(demos):
        if episode.actions is None:
            raise ValueError(f"Episode {i} has no actions, which tabular inverse RL needs.")
        states = checks.indices(f"Episode {i}'s states", episode.observations, mdp.num_states)
        actions = checks.indices(f"Episode {i}'s actions", episode.actions, mdp.num_actions)
        if len(states) != len(actions) + 1:
            raise ValueError(
                f"Episode {i} has {len(actions)} actions, so it needs {len(actions) + 1} "
                f"observations, not {len(states)}."
            )
        ends = np.flatnonzero(mdp.terminal[states])
        if length := ends[0] if len(ends) else len(actions):
            episodes.append(Trajectory(states[: length + 1], actions[:length], None, len(ends) > 0))
    if not episodes:
        raise ValueError("The demonstrations hold no steps.")
    return episodes


def tally(mdp: MDP, episodes: list[Trajectory], discount: float = 1.0) -> Array:
    """Σ discount^t over the visits to each state and action, of shape ``(S, A)``."""
    visits = np.zeros(mdp.shape)
    for episode in episodes:
        weights = discount ** np.arange(len(episode))
        np.add.at(visits, (episode.observations[:-1], episode.actions), weights)
    return visits
