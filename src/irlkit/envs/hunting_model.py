"""Hunting as a finite MDP, and the exact figures that follow from it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import entr

from irlkit.core.protocols import Policy, Reward
from irlkit.core.spaces import as_batch
from irlkit.core.types import Array
from irlkit.envs.hunting import AXE, CAUGHT, HELD, HUNTER, PREY, Hunting
from irlkit.tabular import MDP, value_iteration
from irlkit.tabular.finite_horizon import ExactScore, exact_score

ACTIONS = 6
#: A grid of this side has a million states.
MAX_SIZE = 10


class HuntingModel:
    """One episode of ``irlkit/Hunting-v0``, with the same options, built from the same rules.

    ``mdp`` numbers the states as ``observation="index"`` does.
    """

    def __init__(self, gamma: float = 0.99, **options: Any) -> None:
        world = self.world = Hunting(**options)
        if world.bunnies:
            raise ValueError("bunnies= changes the rules over time. Give prey='bunny' or 'deer'.")
        if world.size > MAX_SIZE:
            raise ValueError(f"size={world.size} has {world.num_states:,} states, too many.")
        cells = world.cells
        hunter, prey, axe = np.indices((cells, cells, cells + 1)).reshape(3, -1)
        self._states = states = np.zeros((world.num_states, 6), np.int64)
        states[:-1, HUNTER], states[:-1, PREY], states[:-1, HELD] = hunter, prey, axe == cells
        states[:-1, AXE], states[-1, CAUGHT] = np.where(axe == cells, hunter, axe), 1

        paid, chances, arrivals = zip(*self._outcomes(), strict=True)
        pairs = np.tile(np.arange(len(states) * ACTIONS), len(chances))
        entries = np.concatenate(chances), (pairs, world.index(np.concatenate(arrivals)))
        apart = np.append((hunter != prey) & (axe != hunter) & (axe != prey) & (axe < cells), 0)
        self.mdp = MDP(
            sparse.csr_array(entries, (len(states) * ACTIONS, len(states))),
            np.multiply(paid, chances).sum(axis=0).reshape(-1, ACTIONS),
            start=apart / apart.sum(),
            terminal=[len(states) - 1],
            gamma=gamma,
        )

    def _outcomes(self) -> Iterator[tuple[Array, Array, Array]]:
        """For each move of the prey: the reward, the chance and the result of every pair (s, a)."""
        world, acted = self.world, self._states.repeat(ACTIONS, axis=0)
        before = world.way(acted)
        rewards, _ = world.act(acted, np.arange(len(acted)) % ACTIONS)
        for move, chance in enumerate(world.chances[acted[:, HUNTER], acted[:, PREY]].T):
            world.move_prey(after := acted.copy(), np.full(len(acted), move))
            yield rewards + world.reward_shaping * (before - world.way(after)), chance, after

    @cached_property
    def observations(self) -> Array:
        """What the environment shows in each state of ``mdp``."""
        return self.world.observe(self._states)

    @cached_property
    def policy(self) -> Policy:
        """The optimal policy, on the environment's observations."""
        best = value_iteration(self.mdp, tolerance=1e-6).q.argmax(axis=1)
        # Hashes, since pixels would make long keys. After a catch, any action will do.
        table = {hash(o.tobytes()): a for o, a in zip(self.observations, best, strict=True)}

        def optimal(obs: Any) -> Array:
            batch = as_batch(self.world.observation_space, obs)
            return np.array([table.get(hash(o.tobytes()), 0) for o in batch])

        return optimal

    def table(self, policy: Policy) -> Array:
        """The action that a deterministic ``policy`` takes in each state of ``mdp``."""
        return np.concatenate([policy(self.observations[i]) for i in _chunks(len(self._states))])

    def score(self, policy: Policy, time_limit: int = 200) -> ExactScore:
        """The expected return of a deterministic ``policy``, beside random and optimal play."""
        return exact_score(self.mdp, self.table(policy), time_limit)

    def rewards(self, reward: Reward) -> Array:
        """The expectation of any ``reward``, such as a learned one, laid out as ``mdp.rewards``."""
        table = np.zeros(len(self._states) * ACTIONS)
        for _, chance, after in self._outcomes():
            for pairs in _chunks(len(table)):
                obs, next_obs = (
                    self.observations[pairs // ACTIONS],
                    self.world.observe(after[pairs]),
                )
                ended = after[pairs, CAUGHT] == 1
                table[pairs] += chance[pairs] * reward(obs, pairs % ACTIONS, next_obs, ended)
        return np.where(self.mdp.terminal[:, None], 0, table.reshape(-1, ACTIONS))

    def dynamism(self, policy: Policy | None = None) -> float:
        """H(S′ | S = s) in bits, as the mean over the states of an episode (Li's eq. 3.1).

        Given a deterministic ``policy`` it is that policy's; by default, the mean over actions.
        Either way the hunter's own choice adds nothing, so a static world has 0.
        """
        bits = self.mdp.transitions.copy()
        bits.data = entr(bits.data) / np.log(2)
        each = bits.sum(axis=1).reshape(self.mdp.shape)
        if policy is not None:
            each = each[np.arange(len(each)), self.table(policy)]
        return float(each[:-1].mean())


def _chunks(count: int) -> list[Array]:
    return np.array_split(np.arange(count), -(-count // 4096))
