"""Catcher, with the rules of the PyGame Learning Environment, for a whole batch at once."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from irlkit.core.types import Array, Json
from irlkit.envs.frames import SIZE, FrameSource

PADDLE_WIDTH, PADDLE_ROW, PADDLE_HEIGHT = 16, 74, 3
FRUIT_SIZE, FRUIT_GREY = 5, 148
FALL = 0.00095 * SIZE * 1000 / 30
LIVES, FRUITS = 3, 120
DIRECTION = np.array([-1.0, 1.0, 0.0])


class Catcher(FrameSource):
    """Move a paddle (left, right, none) under falling fruit.

    A catch gives +1 and a miss −1. The third miss ends the episode and gives −6. An episode is
    truncated after 120 fruits. ``paddle_speed`` scales the paddle's acceleration.
    """

    actions = 3

    def __init__(self, num_envs: int, sticky: float, paddle_speed: float = 1.0) -> None:
        if not 0 < paddle_speed < np.inf:
            raise ValueError(f"paddle_speed must be above 0, got {paddle_speed!r}.")
        self.num_envs, self.sticky = num_envs, sticky
        self.push = DIRECTION * 0.021 * SIZE * paddle_speed
        self.rng = np.random.default_rng()
        self.paddle_v = np.zeros(num_envs)
        self.paddle_x, self.fruit_x, self.fruit_y, self.lives, self.fruits, self.held = np.zeros(
            (6, num_envs), np.int64
        )

    def reset(self, seed: int, stagger: bool = False, brief: int = 0) -> Array:
        self.rng = np.random.default_rng(seed)
        self._restart(np.ones(self.num_envs, bool))
        return self.draw()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Array]:
        self.held = np.where(self.rng.random(self.num_envs) < self.sticky, self.held, actions)
        missed = self.fruit_y >= SIZE
        # PLE draws a sprite from its rectangle's centre but collides the rectangle itself.
        dx = (self.fruit_x - FRUIT_SIZE // 2) - (self.paddle_x - PADDLE_WIDTH // 2)
        dy = (self.fruit_y - FRUIT_SIZE // 2) - (PADDLE_ROW - PADDLE_HEIGHT // 2)
        caught = (
            (dx > -FRUIT_SIZE) & (dx < PADDLE_WIDTH) & (dy > -FRUIT_SIZE) & (dy < PADDLE_HEIGHT)
        )
        if (landed := missed | caught).any():
            self.lives -= missed
            self.fruits += landed
            self._drop(landed)

        velocity = 0.9 * (self.paddle_v + self.push[self.held])
        x = self.paddle_x + velocity
        self.paddle_v = np.where((x <= 0) | (x >= SIZE - PADDLE_WIDTH), 0.0, velocity)
        self.paddle_x = np.minimum(np.maximum(x, 0), SIZE - PADDLE_WIDTH).astype(np.int64)
        self.fruit_y = (self.fruit_y + FALL).astype(np.int64)

        terminated = self.lives == 0
        truncated = (self.fruits >= FRUITS) & ~terminated
        rewards = caught - 1.0 * missed - 5.0 * terminated
        frames = final = self.draw()
        if (done := terminated | truncated).any():
            self._restart(done)
            frames = self.draw()
        return frames, rewards, terminated, truncated, final

    def draw(self) -> Array:
        """The grey screens, ``(num_envs, 80, 80)``."""
        frames = np.zeros((self.num_envs, SIZE, SIZE), np.uint8)
        # Slices of a few pixels are quicker than index arrays, at any batch size.
        places = zip(*np.array([self.paddle_x, self.fruit_x, self.fruit_y]).tolist(), strict=True)
        for i, (paddle, x, y) in enumerate(places):
            frames[i, PADDLE_ROW : PADDLE_ROW + PADDLE_HEIGHT, paddle : paddle + PADDLE_WIDTH] = 255
            if y > -FRUIT_SIZE:
                frames[i, max(y, 0) : y + FRUIT_SIZE, x : x + FRUIT_SIZE] = FRUIT_GREY
        return frames

    def _restart(self, which: Array) -> None:
        self.paddle_x[which], self.paddle_v[which], self.held[which] = 32, 0.0, 2
        self.lives[which], self.fruits[which] = LIVES, 0
        self._drop(which)

    def _drop(self, which: Array) -> None:
        count = int(which.sum())
        self.fruit_x[which] = FRUIT_SIZE * self.rng.integers(2, 14, count)
        self.fruit_y[which] = -FRUIT_SIZE * self.rng.integers(1, 8, count)


class SingleCatcher(gym.Env[Array, int]):
    """One game of :class:`Catcher`, with unstacked frames."""

    metadata: ClassVar[Json] = {"render_modes": ["rgb_array"], "render_fps": 30}  # type: ignore[misc]

    def __init__(
        self, sticky: float, paddle_speed: float = 1.0, render_mode: str | None = None
    ) -> None:
        self.game = Catcher(1, sticky, paddle_speed)
        self.observation_space = spaces.Box(0, 255, (SIZE, SIZE), np.uint8)
        self.action_space = spaces.Discrete(Catcher.actions)  # type: ignore[assignment]
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        super().reset(seed=seed)
        self.frame = self.game.reset(int(self.np_random.integers(2**31)))[0]
        return self.frame, {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, Json]:
        _, reward, terminated, truncated, final = self.game.step(np.array([action]))
        self.frame = final[0]
        return self.frame, float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def get_action_meanings(self) -> list[str]:
        """The actions' names, in ALE's words."""
        return ["LEFT", "RIGHT", "NOOP"]

    def render(self) -> Any:
        return np.repeat(self.frame[..., None], 3, axis=2)
