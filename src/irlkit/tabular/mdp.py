"""A finite Markov decision process."""

import copy
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from irlkit.core.protocols import Policy
from irlkit.core.types import Array
from irlkit.tabular import checks
from irlkit.tabular.tables import TabularPolicy, TabularReward

#: Any callable policy, a table of probabilities ``(S, A)``, or one action a state ``(S,)``.
PolicyLike: TypeAlias = Policy | ArrayLike


class MDP:
    """S states, A actions and sparse transitions.

    Args:
        transitions: P(s′|s, a), as an array of shape ``(S, A, S)``, or a dense or sparse matrix
            of shape ``(S·A, S)`` whose row ``s·A + a`` belongs to the pair (s, a).
        rewards: ``(S,)`` paid on entering a state, ``(S, A)`` or ``(S, A, S)``. They are kept as
            the expectation r(s, a). Inverse RL needs none.
        start: A state, or a distribution over states. By default, any state that is not terminal.
        terminal: The states that end an episode, as indices or a mask. They are made absorbing
            and pay nothing, whatever ``transitions`` and ``rewards`` say.
        gamma: The discount, below 1.
        grid: For drawing, one character a state, of shape ``(rows, columns)``. The actions must
            then be left, down, right and up.
    """

    def __init__(
        self,
        transitions: Any,
        rewards: ArrayLike | TabularReward | None = None,
        *,
        start: ArrayLike | None = None,
        terminal: ArrayLike = (),
        gamma: float = 0.99,
        grid: Array | None = None,
    ) -> None:
        if not 0 <= gamma < 1:
            raise ValueError(f"gamma must be at least 0 and below 1, got {gamma!r}.")
        matrix = _as_matrix(transitions)
        self.gamma = float(gamma)
        self.num_states: int = matrix.shape[1]
        self.num_actions: int = matrix.shape[0] // self.num_states
        self.shape = (self.num_states, self.num_actions)
        self.terminal = _as_mask(terminal, self.num_states)
        #: A ``scipy.sparse.csr_array`` of shape ``(S·A, S)``.
        self.transitions = _normalised(_absorbing(matrix, self.terminal), self.num_actions)
        self.start = _as_start(start, self.terminal)
        self._rewards = None if rewards is None else self._expected(rewards)
        if grid is not None and (grid.ndim, grid.size, 4) != (2, *self.shape):
            raise ValueError(f"A grid needs one cell a state and 4 actions, in {self}.")
        self.grid = grid

    def __repr__(self) -> str:
        return f"MDP({self.num_states} states, {self.num_actions} actions, gamma={self.gamma})"

    @property
    def has_rewards(self) -> bool:
        """Whether there are rewards, and all are finite."""
        return self._rewards is not None and bool(np.isfinite(self._rewards).all())

    @property
    def rewards(self) -> Array:
        """r(s, a), of shape ``(S, A)``."""
        if self._rewards is None or not self.has_rewards:
            cause = "no rewards" if self._rewards is None else "a reward that is NaN or infinite"
            raise ValueError(f"This MDP has {cause}. Give it rewards with mdp.with_rewards(...).")
        return self._rewards

    def with_rewards(self, rewards: ArrayLike | TabularReward) -> Self:
        """The same dynamics with other rewards, such as learned ones."""
        other = copy.copy(self)
        other._rewards = self._expected(rewards)
        return other

    @cached_property
    def dense(self) -> Array:
        """The transitions as an array of shape ``(S, A, S)``."""
        return np.reshape(self.transitions.toarray(), (*self.shape, self.num_states))

    def backup(self, rewards: Array, values: Array) -> Array:
        """Q(s, a) = r(s, a) + γ Σ P(s′|s, a) V(s′)."""
        q: Array = rewards + (self.transitions @ (self.gamma * values)).reshape(self.shape)
        return q

    def probabilities(self, policy: PolicyLike) -> Array:
        """π(a|s), of shape ``(S, A)``. A plain function is called once, on all the states."""
        if isinstance(policy, TabularPolicy):
            policy = policy.probabilities
        table = np.asarray(policy(np.arange(self.num_states)) if callable(policy) else policy)
        if table.dtype == object:
            raise TypeError(f"Expected a policy or its table, got a {type(policy).__name__}.")
        if table.shape == self.shape:
            return TabularPolicy(table).probabilities
        if table.shape != (self.num_states,):
            raise ValueError(
                f"A policy must give {self.num_states} actions, or probabilities of shape "
                f"{self.shape}, got shape {table.shape}."
            )
        return np.eye(self.num_actions)[checks.indices("Actions", table, self.num_actions)]

    def _expected(self, rewards: ArrayLike | TabularReward) -> Array:
        table = np.asarray(rewards.table if isinstance(rewards, TabularReward) else rewards, float)
        shapes = ((self.num_states,), self.shape, (*self.shape, self.num_states))
        if table.shape not in shapes:
            raise ValueError(f"rewards must have one of the shapes {shapes}, got {table.shape}.")
        if table.ndim == 1:
            table = self.transitions @ table
        elif table.ndim == 3:
            table = self.transitions.multiply(table.reshape(-1, self.num_states)).sum(axis=1)
        return np.where(self.terminal[:, None], 0.0, table.reshape(self.shape))


def _as_matrix(transitions: Any) -> Any:
    given = transitions if sparse.issparse(transitions) else np.asarray(transitions, np.float64)
    shape = given.shape
    if given.ndim == 3 and shape[0] == shape[2] > 0:
        given = given.reshape((shape[0] * shape[1], shape[2]))
    if given.ndim != 2 or 0 in shape or given.shape[0] % given.shape[1]:
        raise ValueError(f"transitions must have shape (S, A, S) or (S·A, S), got {shape}.")
    return sparse.csr_array(given, dtype=np.float64)


def _as_mask(terminal: ArrayLike, states: int) -> Array:
    given = np.atleast_1d(terminal)
    if given.dtype != bool:
        return np.isin(np.arange(states), checks.indices("Terminal states", given, states))
    if given.shape != (states,):
        raise ValueError(f"A terminal mask must have shape ({states},), got {given.shape}.")
    return given.copy()


def _absorbing(matrix: Any, terminal: Array) -> Any:
    actions = matrix.shape[0] // len(terminal)
    ended = terminal.repeat(actions)
    rows = np.flatnonzero(ended)
    loops = sparse.csr_array((np.ones(len(rows)), (rows, rows // actions)), matrix.shape)
    return sparse.diags_array(1.0 - ended) @ matrix + loops


def _normalised(matrix: Any, actions: int) -> Any:
    if not (matrix.data >= 0).all():
        raise ValueError("transitions holds a probability that is negative or NaN.")
    totals = matrix.sum(axis=1)
    if len(wrong := np.flatnonzero(abs(totals - 1) > checks.ROUNDING)):
        state, action = divmod(wrong[0], actions)
        raise ValueError(
            f"The transitions of state {state}, action {action} sum to {totals[wrong[0]]:g}, not 1."
        )
    matrix = sparse.csr_array(sparse.diags_array(1 / totals) @ matrix)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _as_start(start: ArrayLike | None, terminal: Array) -> Array:
    if terminal.all():
        raise ValueError("Every state is terminal.")
    given = np.asarray(~terminal / np.sum(~terminal) if start is None else start)
    if given.ndim == 0:
        given = np.arange(len(terminal)) == checks.indices("start", given[None], len(terminal))
    if given.shape != terminal.shape:
        raise ValueError(f"start must be a state or have shape {terminal.shape}: {given.shape}.")
    chances = checks.distributions("start", given)
    if len(wrong := np.flatnonzero(chances * terminal)):
        raise ValueError(f"An episode cannot start in the terminal state {wrong[0]}.")
    return chances
