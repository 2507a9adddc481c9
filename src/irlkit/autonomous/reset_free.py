"""Takes the resets out of any environment (Sharma et al. 2022, EARL)."""

from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym

from irlkit.core.config import count
from irlkit.core.types import Env, Json


class ResetFree(gym.Wrapper[Any, Any, Any, Any]):
    """Resets ``env`` only when given a seed, and after each ``every`` steps; None for never.

    The time limit is dropped. A termination is passed on, so that a learner knows of it, but the
    ``reset`` that follows moves nothing and gives the last observation again. ``terminate=False``
    hides terminations too. ``env`` must allow steps after it has terminated.
    """

    def __init__(self, env: Env, every: int | None = 200_000, terminate: bool = True) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(
                f"ResetFree wraps one gymnasium.Env, not {env!r}. For several, use "
                "irlkit.make_env(lambda: ResetFree(YourEnv()))."
            )
        super().__init__(env)
        self.every, self.terminate = None if every is None else count("every", every), terminate
        made = {**env.metadata.get("irlkit", {}), "time_limit": self.every}
        self.metadata = {**env.metadata, "irlkit": made}
        #: The number of real resets so far, and of steps since the last.
        self.resets = self.age = 0
        self._obs: Any = None

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Any, Json]:
        if seed is None and self.resets and self.age != self.every:
            return deepcopy(self._obs), {}
        self._obs, info = self.env.reset(seed=seed, options=options)
        self.resets, self.age = self.resets + 1, 0
        return self._obs, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Json]:
        self._obs, reward, terminated, _, info = self.env.step(action)
        self.age += 1
        return self._obs, reward, terminated and self.terminate, self.age == self.every, info
