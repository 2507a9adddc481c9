"""Small environments whose right answers are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Counter(gym.Env):
    """Shows [episode, step]. Odd episodes terminate after 3 steps; even ones time out after 5."""

    observation_space = spaces.Box(0, np.inf, (2,), np.float32)
    action_space = spaces.Discrete(2)
    episode = -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode = 0 if seed is not None else self.episode + 1
        self.t = 0
        return self.observe(), {}

    def step(self, action):
        self.t += 1
        odd = self.episode % 2 == 1
        return self.observe(), 1.0, odd and self.t == 3, self.t == 5, {}

    def observe(self):
        return np.array([self.episode, self.t], np.float32)


class Match(gym.Env):
    """Shows a hidden bit in any observation space, and pays for the action that matches it."""

    def __init__(self, observations, actions):
        self.observation_space, self.action_space = observations, actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.draw(), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action, self.action_space.dtype))
        low, high = (np.asarray(corner(self.action_space, bit), float) for bit in (0, 1))
        reward = float(np.all(((action - low) / (high - low) > 0.5) == self.bit))
        self.t += 1
        return self.draw(), reward, False, self.t == 10, {}

    def draw(self):
        self.bit = int(self.np_random.integers(2))
        return corner(self.observation_space, self.bit)


def corner(space, bit):
    """The lowest or the highest member of a space."""
    if isinstance(space, spaces.Dict):
        return {key: corner(part, bit) for key, part in space.items()}
    if isinstance(space, spaces.Box):
        return (space.high if bit else space.low).copy()
    size = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return space.start + bit * (size - 1)


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


VECTOR = spaces.Box(-1, 1, (3,), np.float32)
OBSERVATIONS = {
    "vector": VECTOR,
    "matrix": spaces.Box(0, 9, (2, 3), np.float64),
    "discrete": spaces.Discrete(4, start=-1),
    "multi-discrete": spaces.MultiDiscrete([2, 3]),
    "dict": spaces.Dict({"a.b": VECTOR, "n": spaces.Discrete(3), "camera": image(12, 12, 3)}),
    "grey": image(21, 30),
    "tiny": image(7, 7, 3),
    "rgb-last": image(42, 45, 3),
    "rgb-first": image(3, 24, 24),
    "stacked-rgb": image(2, 16, 16, 3),
    "float-image": spaces.Box(0, 1, (1, 20, 20), np.float32),
}
ACTIONS = {
    "discrete": spaces.Discrete(3, start=5),
    "multi-discrete": spaces.MultiDiscrete([2, 3]),
    "box": spaces.Box(np.float32([-2, 10]), np.float32([0, 30])),
}
