"""Tabletop organisation, the kinematic task of the EARL benchmark (Sharma et al. 2022)."""

from typing import Any

import numpy as np
from gymnasium import spaces

from irlkit.core.spaces import as_batch
from irlkit.core.types import Array
from irlkit.envs.world import World, WorldEnv, WorldVectorEnv

EDGE, SPEED, GRASP = 2.8, 0.2, 0.4
#: The columns of a state. The grip is (−1, −1) when empty, and (0, 0) when it holds the mug.
GRIPPER, MUG, GRIP, GOAL, GOAL_MUG = (slice(i, i + 2) for i in (0, 2, 4, 6, 8))
START = np.array([0, 0, 2.5, 0, -1, -1, 0, 0, 0, 0, -1, -1])
GOALS = np.array([(-2.5, -1), (-2.5, 1), (0, 2), (0, -2)])
SHIFTED_MUGS = np.array([(2.7, 1.5), (2.7, -1.5)])
#: The columns that must match the goal's, and how closely.
SUCCESS = {"joint": (slice(0, 4), slice(6, 10), 0.2), "mug": (MUG, GOAL_MUG, 0.15)}
OBSERVATIONS = spaces.Box(-EDGE, EDGE, (12,), np.float32)


class Tabletop(World):
    """Carry a mug to one of four goals. The reward is 1 when the task is done, and otherwise 0.

    An observation is the gripper, the mug and the grip, and then the goal's values of the same. An
    action is (dx, dy, grip) in [−1, 1]: a move of up to 0.2 an axis, holding the mug if grip > 0
    and it lies within 0.4. Each episode draws a goal, with or without a reset.

    Args:
        success: ``"joint"`` needs the gripper back at the origin, and a joint error of at most
            0.2, as in EARL. ``"mug"`` needs the mug within 0.15, as in Chen et al. (2022).
        shifted: Their single life: the mug starts near (2.7, ±1.5), and its goal is (−2.5, ±1).
        terminate: False lets the episode go on after success, paying for each step at the goal.
    """

    def __init__(
        self, success: str = "joint", shifted: bool = False, terminate: bool = True
    ) -> None:
        if success not in tuple(SUCCESS):
            raise ValueError(f"Tabletop's success must be 'joint' or 'mug', got {success!r}.")
        self.success, self.shifted, self.terminate = SUCCESS[success], shifted, bool(terminate)
        self.observation_space = spaces.Box(-EDGE, EDGE, (12,), np.float32)
        self.action_space = spaces.Box(-1, 1, (3,), np.float32)

    def start(self, copies: int, rng: np.random.Generator, before: Array | None) -> Array:
        state = np.tile(START, (copies, 1))
        if self.shifted:
            mugs = rng.choice(SHIFTED_MUGS, copies) + rng.uniform(-0.15, 0.15, (copies, 2))
            state[:, MUG] = mugs.clip(-EDGE, EDGE)
        return self.carry_on(state, rng)

    def carry_on(self, state: Array, rng: np.random.Generator) -> Array:
        state[:, GOAL_MUG] = GOALS[rng.integers(2 if self.shifted else 4, size=len(state))]
        return state

    def step(self, state: Array, actions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        gripper, mug = state[:, GRIPPER], state[:, MUG]
        near = np.hypot(*(gripper - mug).T) < GRASP
        held = ((actions[:, 2] > 0) & (near | (state[:, 4] == 0)))[:, None]
        moved = _within(gripper + SPEED * _within(actions[:, :2], 1), EDGE)
        mug[:] = _within(mug + held * (moved - gripper), EDGE)
        gripper[:], state[:, GRIP] = moved, held - 1.0
        now, wanted, tolerance = self.success
        done = np.square(state[:, now] - state[:, wanted]).sum(axis=1) <= tolerance**2
        return done.astype(np.float64), done & self.terminate

    def observe(self, state: Array) -> Array:
        return state.astype(np.float32)

    def draw(self, state: Array) -> Array:
        ticks = np.linspace(-3.2, 3.2, 192)
        pictures = np.full((len(state), 192, 192, 3), (236, 226, 208), np.uint8)
        for part, inner, outer, colour in (
            (GOAL_MUG, 0.26, 0.34, (0, 158, 115)),
            (MUG, 0, 0.2, (213, 94, 0)),
            (GRIPPER, 0, 0.12, (0, 90, 180)),
        ):
            x, y = state[:, part].T[..., None, None]
            radius = np.hypot(ticks - x, ticks[::-1, None] - y)
            pictures[(radius >= inner) & (radius <= outer)] = colour
        return pictures


def _within(x: Array, bound: float) -> Array:
    # np.clip takes several times as long on a few values.
    held: Array = np.minimum(np.maximum(x, -bound), bound)
    return held


class TabletopDemonstrator:
    """A scripted policy, from any state: fetch the mug, put it on its goal, go back to the origin.

    ``noise`` is the deviation of the Gaussian noise on each action.
    """

    def __init__(self, noise: float = 0.5, seed: int = 0) -> None:
        self.noise, self.rng = noise, np.random.default_rng(seed)

    def __call__(self, obs: Any) -> Array:
        obs = as_batch(OBSERVATIONS, obs)
        to_mug, to_goal = obs[:, MUG] - obs[:, GRIPPER], obs[:, GOAL_MUG] - obs[:, MUG]
        placed = np.hypot(*to_goal.T)[:, None] < 0.1
        way = np.where(obs[:, GRIP] == 0, to_goal, to_mug)
        way = np.where(placed, obs[:, GOAL] - obs[:, GRIPPER], way) / SPEED
        way /= abs(way).max(axis=1, keepdims=True).clip(1)
        actions = np.concatenate([way, np.where(placed, -1, 1)], axis=1)
        noisy = actions + self.noise * self.rng.standard_normal(actions.shape)
        return _within(noisy, 1).astype(np.float32)


class TabletopEnv(WorldEnv):
    """``irlkit/Tabletop-v0``. It takes the options of :class:`Tabletop`."""

    rules = Tabletop


class TabletopVectorEnv(WorldVectorEnv):
    """Many copies of ``irlkit/Tabletop-v0``."""

    rules = Tabletop
