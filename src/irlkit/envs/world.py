"""Simulations that step a whole batch with NumPy, as a single and as a vector environment."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from irlkit.core.config import count
from irlkit.core.spaces import as_actions
from irlkit.core.types import Array, Json, Space

RENDERING: Json = {"render_modes": ["rgb_array"], "render_fps": 10}


class World:
    """The rules of a task. ``state`` has one row for each copy, and holds all that changes."""

    observation_space: Space
    action_space: Space

    def start(self, copies: int, rng: np.random.Generator, before: Array | None) -> Array:
        """States to start from. ``before`` are those that they replace, if any."""
        raise NotImplementedError

    def carry_on(self, state: Array, rng: np.random.Generator) -> Array:
        """The states in which a new episode begins when nothing may be moved."""
        return state

    def step(self, state: Array, actions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Advance ``state`` in place. Return the rewards, and where the task has been done."""
        raise NotImplementedError

    def observe(self, state: Array) -> Array:
        """A new array of observations."""
        raise NotImplementedError

    def draw(self, state: Array) -> Array:
        """RGB pictures for people."""
        raise NotImplementedError


class _Copies:
    """Copies of a world, with the rule for what the end of an episode does to them."""

    def __init__(
        self,
        world: World,
        copies: int,
        render_mode: str | None,
        resets: bool,
        reset_every: int | None,
    ) -> None:
        if render_mode not in (None, *RENDERING["render_modes"]):
            raise ValueError(f"render_mode must be 'rgb_array' or None, got {render_mode!r}.")
        if not isinstance(resets, bool):
            raise ValueError(f"resets must be True or False, got {resets!r}.")
        if resets and reset_every is not None:
            raise ValueError("reset_every needs resets=False: otherwise every episode is reset.")
        self.world, self.resets = world, resets
        self.every = np.inf if reset_every is None else count("reset_every", reset_every)
        #: Steps since each copy was last reset.
        self.ages = np.zeros(copies, np.int64)
        self._state: Array | None = None

    @property
    def state(self) -> Array:
        if self._state is None:
            raise gym.error.ResetNeeded("Call reset() first.")
        return self._state

    def reset(self, rng: np.random.Generator, seed: int | None, options: Json | None) -> None:
        if options:
            raise ValueError(f"Unknown reset options {list(options)}.")
        if seed is None and self._state is not None:
            self.begin_episodes(np.arange(len(self.ages)), rng)
        else:
            self._state, self.ages[:] = self.world.start(len(self.ages), rng, None), 0

    def begin_episodes(self, rows: Array, rng: np.random.Generator) -> None:
        state = self.state
        if not self.resets:
            due = self.ages[rows] >= self.every
            state[rows[~due]] = self.world.carry_on(state[rows[~due]], rng)
            rows = rows[due]
        if len(rows):
            state[rows], self.ages[rows] = self.world.start(len(rows), rng, state[rows]), 0

    def step(self, actions: Any, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        actions = as_actions(self.world.action_space, actions, len(self.ages))
        rewards, done = self.world.step(self.state, actions, rng)
        self.ages += 1
        return rewards, done, self.ages >= self.every


class WorldEnv(gym.Env[Any, Any]):
    """One copy of a world.

    With ``resets=False`` the end of an episode is only a mark: the next one begins where it
    stopped. The world is then reset by a seed, and after each ``reset_every`` steps.
    """

    metadata: ClassVar[Json] = RENDERING  # type: ignore[misc]
    rules: ClassVar[type[World]]

    def __init__(
        self,
        render_mode: str | None = None,
        resets: bool = True,
        reset_every: int | None = None,
        **options: Any,
    ) -> None:
        self.world, self.render_mode = self.rules(**options), render_mode
        self.copies = _Copies(self.world, 1, render_mode, resets, reset_every)
        self.observation_space = self.world.observation_space
        self.action_space = self.world.action_space

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Any, Json]:
        super().reset(seed=seed)
        self.copies.reset(self.np_random, seed, options)
        return self.world.observe(self.copies.state)[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Json]:
        rewards, done, due = self.copies.step([action], self.np_random)
        obs = self.world.observe(self.copies.state)[0]
        return obs, float(rewards[0]), bool(done[0]), bool(due[0]), {"is_success": bool(done[0])}

    def render(self) -> Any:
        return self.world.draw(self.copies.state)[0] if self.render_mode else None


class WorldVectorEnv(gym.vector.VectorEnv[Array, Array, Array]):
    """Many copies of a world, with the options of :class:`WorldEnv`, in next-step autoreset."""

    rules: ClassVar[type[World]]

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int = -1,
        render_mode: str | None = None,
        resets: bool = True,
        reset_every: int | None = None,
        **options: Any,
    ) -> None:
        self.num_envs, self.render_mode = count("num_envs", num_envs), render_mode
        self.world = self.rules(**options)
        self.copies = _Copies(self.world, self.num_envs, render_mode, resets, reset_every)
        # Gymnasium's way to ask for no limit is −1.
        unlimited = max_episode_steps == -1
        self.limit = np.inf if unlimited else count("max_episode_steps", max_episode_steps)
        self.metadata = {**RENDERING, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.metadata["irlkit"] = {"time_limit": None if unlimited else self.limit}
        self.single_observation_space = self.world.observation_space
        self.single_action_space = self.world.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._clocks, self._ended = np.zeros(self.num_envs, np.int64), np.zeros(0, np.int64)

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        super().reset(seed=None if seed is None else int(seed))
        self.copies.reset(self.np_random, seed, options)
        self._clocks[:], self._ended = 0, self._ended[:0]
        return self.world.observe(self.copies.state), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Json]:
        copies, ended, rng = self.copies, self._ended, self.np_random
        stopped = copies.state[ended] if len(ended) else None
        rewards, terminated, truncated = copies.step(actions, rng)
        self._clocks += 1
        truncated |= self._clocks >= self.limit
        if stopped is not None:
            # These copies take the filler step between episodes, in which the action is ignored.
            copies.state[ended] = stopped
            copies.ages[ended] -= 1
            copies.begin_episodes(ended, rng)
            self._clocks[ended] = rewards[ended] = terminated[ended] = truncated[ended] = 0
        [self._ended] = (terminated | truncated).nonzero()
        return self.world.observe(copies.state), rewards, terminated, truncated, {}

    def render(self) -> Any:
        return tuple(self.world.draw(self.copies.state)) if self.render_mode else None
