"""Hunting: fetch an axe, then catch the prey (Li's section 3, after Co-Reyes et al.)."""

from numbers import Integral, Real

import numpy as np
from gymnasium import spaces

from irlkit.core.types import Array
from irlkit.envs.world import World, WorldEnv, WorldVectorEnv

UP, DOWN, LEFT, RIGHT, PICK_UP, HUNT = range(6)
#: The change of (row, column) for each action. A prey's fifth move is to stay.
OFFSETS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0), (0, 0)])
STEP, RIGHT_PLACE, WRONG_PLACE = -1.0, 20.0, -10.0
COSTS = STEP + np.array([0, 0, 0, 0, WRONG_PLACE, WRONG_PLACE])
#: The chances of a step towards the hunter, away from the hunter, and in any direction.
HABITS = {"deer": (0.0, 0.2, 0.7), "bunny": (0.1, 0.0, 0.0)}
#: The columns of a state. A held axe is in the hunter's cell.
HUNTER, AXE, PREY, HELD, CAUGHT, CATCHES = range(6)
MAX_SIZE, CELL = 32, 8


def _sprite(rows: str) -> Array:
    return np.array([[255 * (c == "#") for c in row] for row in rows.split()], np.uint8)


HUNTER_SPRITE = _sprite("........ .##..... .##..... ####.... .##..... .##..... #..#.... ........")
AXE_SPRITES = np.array([
    _sprite("........ ........ ........ ........ ........ ......## ......## ..######"),
    _sprite("...###.. ...###.. ...#.... ...#.... ...#.... ........ ........ ........"),
])  # fmt: skip
PREY_SPRITES = np.array([
    _sprite(".....#.# ......#. ......## ...####. ...####. ...#..#. ........ ........"),
    _sprite("........ .....#.# .....#.# .....### ....#### ....###. ........ ........"),
    _sprite("...#...# ....#.#. .....#.. ....#.#. ...#...# ........ ........ ........"),
])  # fmt: skip
#: For people: the prey, the axe and the hunter, on two shades of grass.
COLOURS = np.array([(150, 75, 20), (90, 90, 100), (0, 90, 180)], np.uint8)
GRASS = np.array([(214, 232, 196), (198, 221, 178)], np.uint8)


class Hunting(World):
    """The hunter acts (up, down, left, right, pick up, hunt), and then the prey moves.

    Each step costs 1. Picking up in the axe's cell gives 20, and so does hunting with the axe in
    the prey's cell, which does the task. Anywhere else, each gives −10. After a catch the axe lies
    where it was used, and a new prey starts from there.

    Args:
        size: The side of the grid.
        prey: ``"deer"`` or ``"bunny"``.
        dynamism: Scales the prey's chance of moving. At 0 the world is static.
        bunnies: Environment shaping: each copy's first this many prey are bunnies.
        reward_shaping: Adds this much for each cell by which a step shortens the way to the axe
            and on to the prey.
        sparse: Pay 1 for a catch, and nothing else.
        scatter: After a catch, move the axe and the new prey to random cells.
        observation: ``"state"``, ``"pixels"``, or ``"index"`` for the number of the state.
    """

    def __init__(
        self,
        size: int = 5,
        prey: str = "deer",
        dynamism: float = 1.0,
        bunnies: int = 0,
        reward_shaping: float = 0.0,
        sparse: bool = False,
        scatter: bool = False,
        observation: str = "state",
    ) -> None:
        for name, value, good, need in (
            ("size", size, isinstance(size, Integral) and 2 <= size <= MAX_SIZE, "from 2 to 32"),
            ("prey", prey, prey in tuple(HABITS), "'deer' or 'bunny'"),
            ("dynamism", dynamism, isinstance(dynamism, Real) and 0 <= dynamism <= 1, "in [0, 1]"),
            ("bunnies", bunnies, isinstance(bunnies, Integral) and bunnies >= 0, "a count"),
            ("reward_shaping", reward_shaping,
             isinstance(reward_shaping, Real) and 0 <= reward_shaping < np.inf, "0 or more"),
            ("observation", observation,
             observation in ("state", "pixels", "index"), "'state', 'pixels' or 'index'"),
        ):  # fmt: skip
            if not good:
                raise ValueError(f"Hunting's {name} must be {need}, got {value!r}.")
        self.size, self.cells, self.prey, self.bunnies = size, size * size, prey, bunnies
        self.reward_shaping, self.sparse, self.scatter = reward_shaping, sparse, scatter
        self.observation = observation
        #: The hunter's cell, the prey's, and the axe's or the hand; and one state after a catch.
        self.num_states = self.cells**2 * (self.cells + 1) + 1

        self.places = np.stack(np.divmod(np.arange(self.cells), size), axis=1)
        #: The cell that each move leads to from each cell. A wall blocks it.
        self.reach = (self.places[:, None] + OFFSETS).clip(0, size - 1) @ [size, 1]
        self.distance = abs(self.places[:, None] - self.places).sum(axis=2)
        self._scaled = (self.places / (size - 1)).astype(np.float32)
        #: ``(hunter, prey, move)`` chances of the prey's five moves.
        self.chances = self._chances(prey, dynamism)
        kinds = [self.chances, *([self._chances("bunny", dynamism)] if bunnies else [])]
        self._thresholds = np.stack(kinds).cumsum(axis=3)[..., :4].astype(np.float32)

        self.action_space = spaces.Discrete(len(OFFSETS))
        self.observation_space = spaces.Box(-1, 1, (10,), np.float32)
        if observation == "pixels":
            self.observation_space = spaces.Box(0, 255, (size * CELL, size * CELL, 3), np.uint8)
        elif observation == "index":
            self.observation_space = spaces.Discrete(self.num_states)

    def _chances(self, prey: str, dynamism: float) -> Array:
        towards, away, anywhere = HABITS[prey]
        change = self.distance[:, self.reach[:, :4]] - self.distance[..., None]
        steps = np.full(change.shape, anywhere / 4)
        for chance, fitting in ((towards, change < 0), (away, change > 0)):
            # A prey that has no such step stays where it is.
            steps += chance * fitting / fitting.sum(axis=2, keepdims=True).clip(1)
        steps *= dynamism
        return np.concatenate([steps, 1 - steps.sum(axis=2, keepdims=True)], axis=2)

    def start(self, copies: int, rng: np.random.Generator, before: Array | None) -> Array:
        state = np.zeros((copies, 6), np.int64)
        # Three different cells.
        state[:, :HELD] = rng.random((copies, self.cells)).argsort(axis=1)[:, :HELD]
        if before is not None:
            state[:, CATCHES] = before[:, CATCHES]
        return state

    def step(self, state: Array, actions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        before = self.way(state) if self.reward_shaping else 0
        rewards, caught = self.act(state, actions)
        kind = (state[:, CATCHES] < self.bunnies).astype(np.int64) if self.bunnies else 0
        thresholds = self._thresholds[kind, state[:, HUNTER], state[:, PREY]]
        self.move_prey(state, (rng.random((len(state), 1)) >= thresholds).sum(axis=1))
        if self.reward_shaping:
            rewards += self.reward_shaping * (before - self.way(state))
        if self.scatter and caught.any():
            state[caught, AXE:HELD] = rng.integers(self.cells, size=(caught.sum(), 2))
        return rewards, caught

    def act(self, state: Array, actions: Array) -> tuple[Array, Array]:
        """The hunter's half of a step."""
        hunter, axe, prey, held, _, catches = state.T
        holding = held.astype(bool)
        # The hunter's next job is the axe, or with it the prey, and each has its own action.
        done = (actions == PICK_UP + held) & (hunter == np.where(holding, prey, axe))
        caught = done & holding
        hunter[:] = self.reach[hunter, actions]
        np.copyto(axe, hunter, where=holding)
        held[:], state[:, CAUGHT] = holding ^ done, caught
        catches += state[:, CAUGHT]
        if self.sparse:
            return caught.astype(np.float64), caught
        return np.where(done, STEP + RIGHT_PLACE, COSTS[actions]), caught

    def move_prey(self, state: Array, moves: Array) -> None:
        """The prey's half of a step."""
        prey = state[:, PREY]
        np.copyto(prey, self.reach[prey, moves], where=state[:, CAUGHT] == 0)

    def way(self, state: Array) -> Array:
        """The number of cells from the hunter to the axe and on to the prey."""
        hunter, axe, prey = state.T[:HELD]
        cells: Array = self.distance[hunter, axe] + self.distance[axe, prey]
        return cells

    def index(self, state: Array) -> Array:
        """The number of each state. All those after a catch share the last."""
        hunter, axe, prey, held, caught, _ = state.T
        number = (hunter * self.cells + prey) * (self.cells + 1) + np.where(held, self.cells, axe)
        return np.where(caught, self.num_states - 1, number)

    def observe(self, state: Array) -> Array:
        """By default: the hunter's place, the offsets to the axe and to the prey, and whether the
        hunter is at the axe, is at the prey, holds the axe and has just made a catch."""
        if self.observation != "state":
            return self.index(state) if self.observation == "index" else self._pixels(state)
        obs = np.empty((len(state), 5, 2), np.float32)
        obs[:, :3] = self._scaled.take(state[:, :HELD], axis=0)
        obs[:, 1:3] -= obs[:, :1]
        obs[:, 3] = state[:, AXE:HELD] == state[:, :1]
        obs[:, 4] = state[:, HELD:CATCHES]
        return obs.reshape(-1, 10)

    def _pixels(self, state: Array) -> Array:
        # Each thing has a channel of its own, so that none hides another.
        hunter, axe, prey, held, caught, catches = state.T
        bunny = (catches < self.bunnies) | (self.prey == "bunny")
        things = (
            (prey, PREY_SPRITES[np.where(caught, 2, bunny)]),
            (axe, AXE_SPRITES[held]),
            (hunter, HUNTER_SPRITE),
        )
        pixels = np.zeros((len(state), self.size, CELL, self.size, CELL, 3), np.uint8)
        for channel, (cells, sprites) in enumerate(things):
            rows, columns = self.places[cells].T
            pixels[np.arange(len(state)), rows, :, columns, :, channel] = sprites
        return pixels.reshape(len(state), self.size * CELL, -1, 3)

    def draw(self, state: Array) -> Array:
        pixels = self._pixels(state)
        shades = (np.indices(pixels.shape[1:3]) // CELL).sum(axis=0) % 2
        things = pixels.any(axis=3, keepdims=True)
        pictures: Array = np.where(things, COLOURS[pixels.argmax(axis=3)], GRASS[shades])
        zoom = max(1, 30 // self.size)
        return pictures.repeat(zoom, axis=1).repeat(zoom, axis=2)


class HuntingEnv(WorldEnv):
    """``irlkit/Hunting-v0``. It takes the options of :class:`Hunting`."""

    rules = Hunting


class HuntingVectorEnv(WorldVectorEnv):
    """Many copies of ``irlkit/Hunting-v0``."""

    rules = Hunting
