"""Type aliases shared by every layer."""

from typing import Any, TypeAlias

import gymnasium as gym
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Json: TypeAlias = dict[str, Any]
Metrics: TypeAlias = dict[str, float]
Space: TypeAlias = gym.Space[Any]
Env: TypeAlias = gym.Env[Any, Any]
VectorEnv: TypeAlias = gym.vector.VectorEnv[Any, Any, Any]
AnyEnv: TypeAlias = Env | VectorEnv
