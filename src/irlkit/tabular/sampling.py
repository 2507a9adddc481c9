"""Drawing experience from an MDP, many episodes at a time."""

from dataclasses import dataclass

import numpy as np

from irlkit.core.config import count
from irlkit.core.types import Array
from irlkit.tabular.mdp import MDP, PolicyLike
from irlkit.tabular.tables import draw


@dataclass(frozen=True, eq=False)
class Trajectory:
    """T steps, with the fields of an episode of :class:`~irlkit.Demos`. ``len`` gives T."""

    #: T + 1 states.
    observations: Array
    actions: Array
    #: The expected reward r(s, a) of each step, if the MDP has rewards.
    rewards: Array | None
    terminated: bool

    def __len__(self) -> int:
        return len(self.actions)


class Simulator:
    """Draws starts and next states in batches."""

    def __init__(self, mdp: MDP, seed: int) -> None:
        self.mdp, self.rng = mdp, np.random.default_rng(seed)
        # Each row sums to 1, so row i owns the stretch from i to i + 1 of this running sum.
        self._edges = mdp.transitions.data.cumsum()
        self._start_edges = mdp.start.cumsum()

    def starts(self, size: int) -> Array:
        """First states."""
        chance = self.rng.random(size) * self._start_edges[-1]
        return np.asarray(np.searchsorted(self._start_edges, chance, side="right"))

    def step(self, states: Array, actions: Array) -> Array:
        """Next states."""
        matrix, rows = self.mdp.transitions, states * self.mdp.num_actions + actions
        found = np.searchsorted(self._edges, rows + self.rng.random(len(rows)))
        # Rounding in the sum must not let a draw stray into another row.
        entries = found.clip(matrix.indptr[rows], matrix.indptr[rows + 1] - 1)
        return np.asarray(matrix.indices[entries], np.int64)

    def play(self, probabilities: Array, episodes: int, horizon: int) -> list[Trajectory]:
        """Whole episodes, side by side."""
        states, actions = [self.starts(episodes)], list[Array]()
        while len(actions) < horizon and not self.mdp.terminal[states[-1]].all():
            actions.append(draw(probabilities[states[-1]], self.rng))
            states.append(self.step(states[-1], actions[-1]))
        visited, taken = np.stack(states, axis=1), np.stack(actions, axis=1)
        ended = self.mdp.terminal[visited]
        paid = self.mdp.rewards[visited[:, :-1], taken] if self.mdp.has_rewards else None
        return [
            Trajectory(
                visited[i, : length + 1],
                taken[i, :length],
                None if paid is None else paid[i, :length],
                bool(ended[i, -1]),
            )
            for i, length in enumerate((~ended[:, :-1]).sum(axis=1))
        ]


def sample(
    mdp: MDP, policy: PolicyLike, episodes: int = 100, *, horizon: int = 200, seed: int = 0
) -> list[Trajectory]:
    """Episodes that end in a terminal state or after ``horizon`` steps, with sampled actions."""
    episodes, horizon = count("episodes", episodes), count("horizon", horizon)
    return Simulator(mdp, seed).play(mdp.probabilities(policy), episodes, horizon)
