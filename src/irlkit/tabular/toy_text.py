"""MDPs from the tables of Gymnasium's toy-text environments."""

from typing import Any

import gymnasium as gym
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from irlkit.core.types import Env
from irlkit.tabular.mdp import MDP


def from_gymnasium(env: str | Env, *, gamma: float = 0.99, **options: Any) -> MDP:
    """The MDP of an environment that has ``P`` and ``initial_state_distrib``, such as Taxi-v4.

    ``env`` is an id, which ``gymnasium.make`` receives with ``options``, or one environment.
    Wrappers, the time limit among them, are ignored. Terminal states become absorbing.
    """
    if options and not isinstance(env, str):
        raise TypeError(f"The options {sorted(options)} need an id, not a made environment.")
    game: Any = (gym.make(env, **options) if isinstance(env, str) else env).unwrapped
    if not (hasattr(game, "P") and hasattr(game, "initial_state_distrib")):
        raise ValueError(
            f"{type(game).__name__} has no table P and initial_state_distrib. Pass an id such as "
            "'Taxi-v4' or 'FrozenLake-v1', or a single environment that has both."
        )
    if getattr(game, "fickle_passenger", False):
        raise ValueError("Taxi's table P leaves out the fickle passenger, so it is not this MDP.")

    states, actions = int(game.observation_space.n), int(game.action_space.n)
    outcomes = [
        (state * actions + action, *outcome)
        for state in range(states)
        for action in range(actions)
        for outcome in game.P[state][action]
        if outcome[0] != 0
    ]
    pairs, chances, arrivals, rewards, ends = map(np.array, zip(*outcomes, strict=True))
    ends = ends.astype(bool)
    mdp = MDP(
        sparse.csr_array((chances, (pairs, arrivals)), (states * actions, states)),
        np.bincount(pairs, chances * rewards, states * actions).reshape(states, actions),
        start=game.initial_state_distrib,
        terminal=arrivals[ends],
        gamma=gamma,
        # FrozenLake's states are the cells of its map. Taxi's are not.
        grid=game.desc.astype(str) if actions == 4 and hasattr(game, "desc") else None,
    )

    # Taxi enters terminal states without ending, but only from states that no episode reaches.
    origins, going = pairs[~ends] // actions, arrivals[~ends]
    steps = sparse.csr_matrix((chances[~ends], (origins, going)), (states, states))
    reached = np.isfinite(dijkstra(steps, indices=np.flatnonzero(mdp.start), min_only=True))
    if len(mixed := np.flatnonzero(reached & mdp.terminal)):
        raise ValueError(
            f"Entering state {mixed[0]} ends an episode only sometimes. Give endings a state of "
            "their own, so that it can be absorbing."
        )
    return mdp
