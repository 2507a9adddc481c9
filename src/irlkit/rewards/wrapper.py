"""A learned reward inside a Gymnasium environment, for other libraries to train on."""

from typing import Any

import gymnasium as gym
import numpy as np

from irlkit.core.protocols import Reward, require_reward
from irlkit.core.spaces import as_env_form, stack_observations
from irlkit.core.task import Task
from irlkit.core.types import Env, Json


class LearnedReward(gym.Wrapper[Any, Any, Any, Any]):
    """Replaces the reward of one ``gymnasium.Env``, and keeps the old in ``info["true_reward"]``.

    It does no preprocessing: ``make_single_env`` gives the observations that a reward was learned
    on. Where the reward counts ending an episode as neutral, a termination is reported as a
    truncation, so that the learner bootstraps through it.
    """

    def __init__(self, env: Env, reward: Reward) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(
                "LearnedReward wraps one gymnasium.Env, such as make_single_env gives. For a "
                "vector environment, pass the reward to irlkit.train."
            )
        require_reward(reward, Task.of(env))
        super().__init__(env)
        self.reward = reward
        self._obs: Any = None

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Any, Json]:
        obs, info = self.env.reset(seed=seed, options=options)
        self._obs = self._batch(obs)
        return obs, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Json]:
        if self._obs is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        obs, true_reward, terminated, truncated, info = self.env.step(action)
        before, self._obs = self._obs, self._batch(obs)
        [reward] = self.reward(before, np.array([action]), self._obs, np.array([terminated]))
        if getattr(self.reward, "neutral_ends", False):
            terminated, truncated = False, terminated or truncated
        return obs, float(reward), terminated, truncated, {**info, "true_reward": true_reward}

    def _batch(self, obs: Any) -> Any:
        return as_env_form(stack_observations(self.observation_space, [obs]))
