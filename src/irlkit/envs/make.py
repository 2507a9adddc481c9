"""``make_env`` and ``make_single_env``: from a name or a factory to an environment."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeAlias

import gymnasium as gym
import torch

from irlkit.core.config import count
from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Env, Json, VectorEnv
from irlkit.envs.atari import Atari, SingleAtari
from irlkit.envs.catcher import Catcher, SingleCatcher
from irlkit.envs.frames import FrameSource, PixelVectorEnv, check_boxes
from irlkit.envs.games import GAMES, Game
from irlkit.envs.ple import PLEEnv
from irlkit.envs.registration import NAMESPACE
from irlkit.envs.wrappers import CheckActions, GreyFrames, MaskFrames, StackFrames

EnvSpec: TypeAlias = str | Callable[..., Env]

ATARI_OPTIONS = {"mode", "difficulty", "full_action_space", "render_mode"}
CATCHER_OPTIONS = {"paddle_speed", "render_mode"}


def make_env(spec: EnvSpec, num_envs: int = 16, seed: int = 0, **options: Any) -> VectorEnv:
    """Make a vector environment with the true, unclipped rewards.

    Args:
        spec: ``"catcher"``, ``"pong"``, ``"freeway"``, ``"PLE/<Game>"``, a Gymnasium id, or a
            function that returns a ``gymnasium.Env``. Games get the pixel pipeline.
        num_envs: How many copies step together.
        seed: Seeds the first reset, unless that is given a seed of its own.
        options: ``stack``, ``sticky`` and ``mask``, which default to 2, 0.25 and the score's box
            for games and to nothing elsewhere. The others go to the environment.
    """
    recipe, num_envs = _Recipe.of(spec, options), count("num_envs", num_envs)
    source: FrameSource | None = None
    env: VectorEnv
    if recipe.name == "catcher" and "render_mode" not in recipe.rest:
        source = Catcher(num_envs, recipe.pixel["sticky"], **recipe.rest)
    elif recipe.rom and not recipe.rest:
        source = Atari(recipe.rom, num_envs, recipe.pixel["sticky"], torch.get_num_threads())
    if source:
        env = PixelVectorEnv(source, recipe.pixel["stack"], recipe.pixel["mask"], recipe.fill)
    elif recipe.name and not recipe.pixel and _has_native_vector_env(recipe):
        env = gym.make_vec(recipe.name, num_envs, **recipe.rest)
    else:
        env = gym.vector.SyncVectorEnv([recipe.single] * num_envs)
    env = _SeedFirstReset(env, seed)
    recipe.label(env, seed=int(seed), staggers=isinstance(source, Atari))
    return env


def make_single_env(spec: EnvSpec, **options: Any) -> Env:
    """Make one ``gymnasium.Env`` with the observations of :func:`make_env`."""
    recipe = _Recipe.of(spec, options)
    env = recipe.single()
    recipe.label(env)
    return env


def remake_env(task: Task, num_envs: int = 16, seed: int = 0, **options: Any) -> VectorEnv:
    """The environment that a saved thing was made for, if making it imports nothing it names."""
    name = task.name
    if not isinstance(name, str):
        raise ValueError("The environment was made by a function, which a file does not store.")
    # Gymnasium imports the module in "module:Id", and some environments take an id as an option.
    if ":" in name or name not in ("catcher", *GAMES, *gym.registry):
        raise ValueError(f"{name!r} is neither one of irlkit's games nor in Gymnasium's registry.")
    if ":" in json.dumps(task.options, separators=(",", "=")):
        raise ValueError("An option of the environment holds a colon, and so may name code.")
    saved = {key: value for key, value in task.options.items() if key != "render_mode"}
    return make_env(name, num_envs, seed, **{**saved, **options})


@dataclass(frozen=True)
class _Recipe:
    spec: EnvSpec
    name: str | None
    rom: str | None
    arcade: bool
    pixel: Json
    rest: Json

    @staticmethod
    def of(spec: EnvSpec, options: Json) -> "_Recipe":
        if not (isinstance(spec, str) or callable(spec)):
            raise TypeError(f"Expected a name or a function that makes an environment: {spec!r}.")
        name, rom = _resolve(spec) if isinstance(spec, str) else (None, None)
        arcade = bool(rom or name == "catcher" or (name or "").startswith("PLE/"))
        rest = dict(options)
        pixel: Json = {"stack": 2, "sticky": 0.25, "mask": GAMES.get(rom or "", Game()).score}
        pixel = {k: rest.pop(k, v) for k, v in pixel.items() if arcade or k in rest}
        if "stack" in pixel:
            pixel["stack"] = count("stack", pixel["stack"])
        if not (isinstance(sticky := pixel.get("sticky", 0), int | float) and 0 <= sticky < 1):
            raise ValueError(f"sticky must be a probability below 1, got {sticky!r}.")
        if arcade:
            pixel["mask"] = check_boxes(pixel["mask"] or ())
        known = ATARI_OPTIONS if rom else CATCHER_OPTIONS if name == "catcher" else set(rest)
        if unknown := set(rest) - known:
            takes = ", ".join(sorted({*known, *pixel}))
            raise TypeError(f"{name} has no option {sorted(unknown)[0]!r}. It takes: {takes}.")
        return _Recipe(spec, name, rom, arcade, pixel, rest)

    @property
    def fill(self) -> int:
        return GAMES.get(self.rom or "", Game()).background

    def single(self) -> Env:
        sticky = self.pixel.get("sticky", 0)
        env: Env
        if self.rom:
            env = CheckActions(SingleAtari(self.rom, sticky, **self.rest))
        elif self.name == "catcher":
            env = CheckActions(SingleCatcher(sticky, **self.rest))
        else:
            env = self._other()
            if sticky:
                env = gym.wrappers.StickyAction(env, sticky)
        if self.pixel.get("mask"):
            env = MaskFrames(env, self.pixel["mask"], self.fill)
        return StackFrames(env, self.pixel["stack"]) if "stack" in self.pixel else env

    def _other(self) -> Env:
        if callable(self.spec):
            env = self.spec(**self.rest)
            if not isinstance(env, gym.Env):
                raise TypeError(f"The factory must return a gymnasium.Env, not {env!r}.")
            return env
        if self.arcade:
            return CheckActions(GreyFrames(PLEEnv(self.spec.removeprefix("PLE/"), **self.rest)))
        return gym.make(self.spec, **self.rest)

    def label(self, env: AnyEnv, **more: Any) -> None:
        """Record the recipe in the metadata, which wrappers pass on, for ``Task.of``."""
        options = {k: v for k, v in {**self.pixel, **self.rest}.items() if k != "render_mode"}
        made = {"options": json.loads(json.dumps(options, default=str)), "arcade": self.arcade}
        named = {"name": self.name} if self.name else {}
        # An environment whose time limit is not its spec's says so itself.
        own = {k: v for k, v in env.metadata.get("irlkit", {}).items() if k == "time_limit"}
        # A new dictionary, since Gymnasium shares one between the instances of a class.
        env.metadata = {**env.metadata, "irlkit": {**own, **named, **made, **more}}


def _resolve(spec: str) -> tuple[str, str | None]:
    """The canonical name, and the ROM if it is an ALE game."""
    if (short := spec.lower()) in ("catcher", *GAMES):
        return short, short if short in GAMES else None
    if spec.startswith("PLE/") or ":" in spec:
        return spec, None
    found = gym.registry.get(spec) or gym.registry.get(f"{spec}-v5" if "ALE/" in spec else "")
    if found is None:
        names = {name.lower(): name for name in ["catcher", *GAMES, *gym.registry]}
        close = [names[n] for n in get_close_matches(short, names)]
        raise ValueError(
            f"Unknown environment {spec!r}. Give 'catcher', 'pong', 'freeway', a Gymnasium id such "
            f"as 'ALE/Breakout-v5', or a function." + (f" Similar names: {close}." if close else "")
        )
    rom = found.kwargs["game"] if found.namespace == "ALE" else None
    return (rom if rom in GAMES else found.id), rom


def _has_native_vector_env(recipe: _Recipe) -> bool:
    found = gym.registry.get(recipe.name or "")
    # ALE's older ids have one too, but with other observations than their single version.
    if not (found and found.vector_entry_point and "game" not in found.kwargs):
        return False
    # Other people's vector environments need not take their single version's options.
    return found.namespace == NAMESPACE or not recipe.rest


class _SeedFirstReset(gym.vector.VectorWrapper[Any, Any, Any]):
    def __init__(self, env: VectorEnv, seed: int) -> None:
        super().__init__(env)
        self._seed: int | None = int(seed)

    def reset(self, *, seed: Any = None, options: Json | None = None) -> tuple[Any, Json]:
        first, self._seed = self._seed, None
        return self.env.reset(seed=first if seed is None else seed, options=options)
