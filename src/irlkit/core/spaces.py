"""Gymnasium spaces: as JSON, as one array, and checks of values against them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from irlkit.core.types import Array, Json, Space

Listed: TypeAlias = "spaces.Discrete[Any] | spaces.MultiDiscrete"


def space_to_json(space: Space) -> Json:
    """Describe a space in plain values, or raise ``TypeError`` for an unsupported kind."""
    match space:
        case spaces.Box():
            # Bounds are text because JSON has no infinity.
            low, high = (
                [repr(v) for v in (b.flat[:1] if (b == b.flat[0]).all() else b.ravel()).tolist()]
                for b in (space.low, space.high)
            )
            shape = list(space.shape)
            return {"box": shape, "dtype": space.low.dtype.name, "low": low, "high": high}
        case spaces.Discrete():
            return {"discrete": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            return {"multi_discrete": space.nvec.tolist(), "start": space.start.tolist()}
        case spaces.Dict():
            return {"dict": [[key, space_to_json(part)] for key, part in space.spaces.items()]}
    raise TypeError(
        f"irlkit supports Box, Discrete, MultiDiscrete and Dict spaces, not {space}. "
        "gymnasium.wrappers.FlattenObservation turns most observations into a Box."
    )


def space_from_json(data: Json) -> Space:
    """Invert :func:`space_to_json`."""
    if "box" in data:
        dtype = np.dtype(data["dtype"])
        low, high = (
            np.resize(np.array(data[side]).astype(dtype), data["box"]) for side in ("low", "high")
        )
        return spaces.Box(low, high, dtype=dtype.type)
    if "discrete" in data:
        return spaces.Discrete(data["discrete"], start=data["start"])
    if "multi_discrete" in data:
        return spaces.MultiDiscrete(data["multi_discrete"], start=data["start"])
    return spaces.Dict([(key, space_from_json(part)) for key, part in data["dict"]])


def space_dtype(space: Space) -> np.dtype[Any]:
    """The dtype of a batch. A Dict becomes a structured dtype, so every buffer is one array."""
    if isinstance(space, spaces.Dict):
        return np.dtype([(k, space_dtype(s), s.shape or ()) for k, s in space.spaces.items()])
    return np.dtype(space.dtype)


def is_discrete(space: Space) -> TypeGuard[Listed]:
    """Whether the values can be listed."""
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete)


def choices(space: Listed) -> Array:
    """How many values each entry has, in the shape of one value."""
    return np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def in_range(space: Listed, values: Array) -> Array:
    """Which entries of a batch lie in ``space``."""
    good: Array = (values >= space.start) & (values < space.start + choices(space))
    return good


def random_actions(space: Space, count: int, rng: np.random.Generator) -> Array:
    """Uniform actions; within ±1 along an axis that has no bounds."""
    shape = (count, *(space.shape or ()))
    if isinstance(space, spaces.Box):
        low = np.where(space.bounded_below, space.low, np.minimum(space.high, 1) - 2)
        high = np.where(space.bounded_above, space.high, low + 2)
        return rng.uniform(low, high, shape).astype(space.dtype)
    assert is_discrete(space)
    return np.asarray(space.start + rng.integers(choices(space), size=shape), space.dtype)


def as_batch(space: Space, obs: Any) -> Array:
    """Check a batch of observations against ``space``, and return it as one array."""
    if isinstance(space, spaces.Dict):
        if isinstance(obs, np.ndarray) and obs.dtype == space_dtype(space) and obs.ndim == 1:
            return obs
        keys = obs.keys() if isinstance(obs, Mapping) else np.asarray(obs).dtype.names or ()
        if set(keys) != set(space.spaces):
            raise ValueError(f"Expected observations with keys {list(space)}, got {list(keys)}.")
        parts = {key: as_batch(part, obs[key]) for key, part in space.spaces.items()}
        batch = np.empty(len(next(iter(parts.values()))), space_dtype(space))
        for key, part in parts.items():
            batch[key] = part
        return batch
    array = np.asarray(obs)
    if array.shape[1:] != space.shape or array.ndim == 0:
        expected = ", ".join(["batch", *map(str, space.shape or ())])
        raise ValueError(f"Expected observations of shape ({expected}), got {array.shape}.")
    if space.dtype == np.uint8 and array.dtype.kind == "f":
        raise ValueError(f"Expected uint8 observations from 0 to 255, got {array.dtype}.")
    return array.astype(space.dtype, copy=False)


def stack_observations(space: Space, observations: Sequence[Any]) -> Array:
    """Single observations as one new batch."""
    out: Any = create_empty_array(space, len(observations))
    return as_batch(space, concatenate(space, observations, out))


def as_env_form(batch: Array) -> Any:
    """Invert :func:`as_batch`: a structured array becomes a dictionary again."""
    names = batch.dtype.names
    return batch if names is None else {name: as_env_form(batch[name]) for name in names}


def as_actions(space: Space, actions: Any, count: int) -> Array:
    """Check ``count`` actions against ``space``, and return them in its dtype."""
    array = np.asarray(actions)
    shape = (count, *(space.shape or ()))
    if array.shape != shape:
        raise ValueError(f"Expected actions of shape {shape} for {space}, got {array.shape}.")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"Actions must be numbers, not {array.dtype}.")
    if is_discrete(space):
        good = in_range(space, array)
        if array.dtype.kind == "f":
            good &= array == np.round(array)
    else:
        good = np.isfinite(array)
    if not good.all():
        row = int(np.argwhere(~good)[0, 0])
        raise ValueError(f"Action {array[row]} at row {row} is outside {space}.")
    return array.astype(space.dtype, copy=False)
