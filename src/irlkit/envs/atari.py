"""Atari games on the Arcade Learning Environment (ALE)."""

from typing import Any

import ale_py
import gymnasium as gym
import numpy as np
from ale_py.vector_env import AtariVectorEnv
from gymnasium import spaces

from irlkit.core.types import Array, Json
from irlkit.envs.frames import SIZE, FrameSource, shrink
from irlkit.envs.games import GAMES, Game

SKIP, MAX_NOOPS, MAX_FRAMES = 4, 30, 108_000
STAGGER_STEPS = 2048


class Atari(FrameSource):
    """ALE's threaded C++ emulators, which skip, max-pool, grey and resize."""

    def __init__(self, rom: str, num_envs: int, sticky: float, threads: int) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.num_envs, self.timed = num_envs, GAMES.get(rom, Game()).timed
        self.ale = AtariVectorEnv(
            rom,
            num_envs,
            num_threads=min(threads, num_envs),
            repeat_action_probability=sticky,
            # In next-step mode ALE's last observation of an episode is stale.
            autoreset_mode=gym.vector.AutoresetMode.SAME_STEP,
            img_height=SIZE,
            img_width=SIZE,
            stack_num=1,
            frameskip=SKIP,
            noop_max=MAX_NOOPS,
            max_num_frames_per_episode=MAX_FRAMES,
            reward_clipping=False,
            use_fire_reset=False,
        )
        self.actions = len(self.ale.ale.get_action_set())
        #: Steps until each game is cut short, and until that in each later episode; 0 is never.
        self.until_cut, self.brief = np.zeros((2, num_envs), np.int64)

    def reset(self, seed: int, stagger: bool = False, brief: int = 0) -> Array:
        # Games that start together share a clock (Freeway's cars), which a reward could read.
        self.until_cut = stagger * np.random.default_rng(seed).integers(
            1, STAGGER_STEPS, self.num_envs
        )
        self.brief[1::2] = brief
        np.remainder(self.until_cut, self.brief, out=self.until_cut, where=self.brief > 0)
        self.until_cut += self.brief > 0
        frames: Array = self.ale.reset(seed=seed)[0]
        return frames[:, 0]

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Array]:
        result: tuple[Array, Array, Array, Array, Json] = self.ale.step(actions)
        frames, rewards, terminated, truncated, info = result
        final = info.get("final_obs", frames)
        if self.timed:
            terminated, truncated = np.zeros_like(terminated), terminated | truncated
        done = terminated | truncated
        self.until_cut -= 1
        cut = (self.until_cut == 0) & ~done
        self.until_cut = np.where(done | cut, self.brief, self.until_cut)
        if cut.any():
            final = np.where(done[:, None, None, None], final, frames)
            frames[cut] = self.ale.reset(options={"reset_mask": cut})[0][cut]
            truncated = truncated | cut
        return frames[:, 0], rewards.astype(np.float64), terminated, truncated, final[:, 0]


class SingleAtari(gym.Wrapper[Array, Any, Any, Any]):
    """One emulator with the frames of :class:`Atari`. It also takes ``mode`` and ``difficulty``."""

    def __init__(self, rom: str, sticky: float, **options: Any) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.game = ale_py.AtariEnv(
            rom,
            obs_type="ram",
            frameskip=1,
            repeat_action_probability=sticky,
            max_num_frames_per_episode=MAX_FRAMES,
            **options,
        )
        super().__init__(self.game)
        self.observation_space = spaces.Box(0, 255, (SIZE, SIZE), np.uint8)
        self.timed = GAMES.get(rom, Game()).timed
        self.moves = self.game.ale.getMinimalActionSet()

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        self.game.reset(seed=seed, options=options)
        for _ in range(self.game.np_random.integers(MAX_NOOPS)):
            self.game.ale.act(ale_py.Action.NOOP)
        return shrink(self.game.ale.getScreenGrayscale()), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Json]:
        ale, reward, screens = self.game.ale, 0.0, []
        for frame in range(SKIP):
            reward += ale.act(self.moves[action])
            if frame >= SKIP - 2:
                screens.append(ale.getScreenGrayscale())
        over = ale.game_over(with_truncation=False)
        truncated = ale.game_truncated() or (over and self.timed)
        return shrink(np.maximum(*screens)), reward, over and not self.timed, truncated, {}
