"""Steps any Gymnasium vector environment, and hides how it resets itself."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from irlkit.core.spaces import as_batch, stack_observations
from irlkit.core.task import Task
from irlkit.core.types import Array, Json, VectorEnv


class Step(NamedTuple):
    """One step of every environment."""

    #: What each action led to: at an episode's end, its real last observation.
    next_obs: Array
    rewards: Array
    terminated: Array
    truncated: Array
    #: False for the filler step that next-step autoreset inserts between episodes.
    real: Array


class Stepper:
    """Resets ``env`` and steps it. ``obs`` is what to act on next."""

    def __init__(self, env: VectorEnv, seed: int | None, options: Json | None = None) -> None:
        require_vector_env(env)
        self.env, self.task = env, Task.of(env)
        # ALE shares its metadata between instances, so the attribute comes first.
        declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        mode = AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))
        if mode == AutoresetMode.DISABLED:
            raise ValueError("The environment must autoreset, in next-step or same-step mode.")
        self.same_step = mode == AutoresetMode.SAME_STEP
        self.obs = self._own(env.reset(seed=seed, options=options)[0])
        self._real = np.ones(env.num_envs, bool)

    def step(self, actions: Array) -> Step:
        """Take one step in every environment."""
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        next_obs = self.obs = self._own(obs)
        real, terminated = self._real, np.array(terminated, bool)
        truncated = np.logical_and(truncated, ~terminated)
        done = terminated | truncated
        if not self.same_step:
            self._real = ~done
        elif done.any():
            next_obs = next_obs.copy()
            finals = [info["final_obs"][i] for i in np.flatnonzero(done)]
            next_obs[done] = stack_observations(self.task.observation_space, finals)
        return Step(next_obs, np.array(rewards, np.float64), terminated, truncated, real)

    def _own(self, obs: Any) -> Array:
        # An environment may write its next observation into the same memory.
        return as_batch(self.task.observation_space, obs).copy()


def require_vector_env(env: object) -> None:
    """Raise ``TypeError`` unless ``env`` is a vector environment."""
    if not isinstance(env, gym.vector.VectorEnv):
        raise TypeError(
            f"Expected a Gymnasium vector environment, got {env!r}. Make one with "
            "irlkit.make_env(name) or irlkit.make_env(lambda: YourEnv())."
        )
