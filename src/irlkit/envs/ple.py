"""An adapter for the games of the PyGame Learning Environment (PLE), where it is installed."""

import os
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from irlkit.core.types import Array, Json


class PLEEnv(gym.Env[Array, int]):
    """The PLE game of that class name, with RGB screens. ``options`` go to its constructor."""

    def __init__(self, name: str, **options: Any) -> None:
        for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
            os.environ.setdefault(driver, "dummy")
        try:
            import ple.games
        except ImportError as error:
            raise ImportError(
                "PLE games need PLE, which is not on PyPI: pip install pygame-ce "
                "git+https://github.com/ntasfi/PyGame-Learning-Environment"
            ) from error
        import pygame

        games = {k.lower(): v for k, v in vars(ple.games).items() if isinstance(v, type)}
        if name.lower() not in games:
            raise ValueError(f"Unknown PLE game {name!r}. PLE has: {', '.join(sorted(games))}.")
        self.game = games[name.lower()](**options)
        self.ple = ple.PLE(self.game, display_screen=False)
        # PLE's games all draw on the process's one display, so each gets a surface of its own.
        self.game.screen = pygame.Surface(self.game.getScreenDims(), 0, 32)
        self.keys = self.ple.getActionSet()
        width, height = self.game.getScreenDims()
        self.observation_space = spaces.Box(0, 255, (int(height), int(width), 3), np.uint8)
        self.action_space = spaces.Discrete(len(self.keys))  # type: ignore[assignment]

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        super().reset(seed=seed)
        # Sprites hold on to the game's generator, so it is reseeded and not replaced.
        self.game.rng.seed(int(self.np_random.integers(2**31)))
        self.ple.reset_game()
        # Nothing is drawn until a step has been taken.
        return self._play(None)[0], {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, Json]:
        screen, reward = self._play(self.keys[action])
        return screen, reward, bool(self.ple.game_over()), False, {}

    def _play(self, key: int | None) -> tuple[Array, float]:
        import pygame

        # The event queue is shared too: another game's keys must not reach this one.
        pygame.event.clear()
        reward = float(self.ple.act(key))
        screen = pygame.surfarray.array3d(self.game.screen)
        return np.ascontiguousarray(screen.swapaxes(0, 1)), reward
