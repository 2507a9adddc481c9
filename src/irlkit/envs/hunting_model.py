"""Hunting as a finite MDP, and the exact figures that follow from it."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import entr

from irlkit.core.protocols import Policy
from irlkit.core.spaces import as_batch
from irlkit.core.types import Array
from irlkit.envs.hunting import AXE, CAUGHT, HELD, HUNTER, PREY, Hunting
from irlkit.tabular import MDP, value_iteration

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
        cells, actions = world.cells, 6
        hunter, prey, axe = np.indices((cells, cells, cells + 1)).reshape(3, -1)
        self._states = states = np.zeros((world.num_states, 6), np.int64)
        states[:-1, HUNTER], states[:-1, PREY], states[:-1, HELD] = hunter, prey, axe == cells
        states[:-1, AXE], states[-1, CAUGHT] = np.where(axe == cells, hunter, axe), 1

        acted = states.repeat(actions, axis=0)
        before = world.way(acted)
        rewards, _ = world.act(acted, np.tile(np.arange(actions), len(states)))
        chances, arrivals = world.chances[acted[:, HUNTER], acted[:, PREY]], []
        for move, chance in enumerate(chances.T):
            world.move_prey(after := acted.copy(), np.full(len(acted), move))
            rewards += chance * world.reward_shaping * (before - world.way(after))
            arrivals.append(world.index(after))
        pairs = np.arange(len(acted)).repeat(len(arrivals))
        entries = (chances.ravel(), (pairs, np.stack(arrivals, axis=1).ravel()))
        apart = np.append((hunter != prey) & (axe != hunter) & (axe != prey) & (axe < cells), 0)
        self.mdp = MDP(
            sparse.csr_array(entries, (len(acted), len(states))),
            rewards.reshape(-1, actions),
            start=apart / apart.sum(),
            terminal=[len(states) - 1],
            gamma=gamma,
        )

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
        parts = np.array_split(self.observations, -(-len(self._states) // 4096))
        return np.concatenate([policy(part) for part in parts])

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
