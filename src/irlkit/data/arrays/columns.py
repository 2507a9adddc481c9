"""Turns named columns, with one row a step, into episodes. Every format goes through here."""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np

from irlkit.core.task import Task
from irlkit.core.types import Array
from irlkit.data.arrays.names import assign, role_of
from irlkit.data.conform import conform_actions
from irlkit.data.episode import MAX_EPISODES, MAX_STEPS, Episode, require_within
from irlkit.data.rows import Rows, as_rows, chunks, require_finite, row_bytes, span

MAX_ROW_BYTES = 64 * 2**20
MAX_COLUMN_BYTES = 2**30
END_FLAGS = ("terminated", "truncated", "dones")
FLAGS = (*END_FLAGS, "episode_starts")


def split(named: Mapping[str, Any], task: Task | None, *, single: bool = False) -> list[Episode]:
    """The episodes in ``named``. ``single`` says that one episode with no end mark is expected.

    The observations are read only when the episodes are packed, so their file must stay open.
    """
    keys = assign(named)
    if "observations" not in keys:
        raise ValueError(
            f"There are no observations among {list(named)[:20]}. Name them 'observations'."
        )
    given = {role: _admit(key, named[key]) for role, key in keys.items()}
    # A lone flag tells how the last episode ended, and a lone count is no column.
    lone = {role: np.asarray(given.pop(role)) for role in keys if not given[role].shape}
    if wrong := {"observations", "next_observations", "actions", "rewards"} & set(lone):
        raise ValueError(f"{keys[min(wrong)]!r} is a single value, but needs one row a step.")
    obs, after = given.pop("observations"), given.pop("next_observations", None)
    columns = {role: _column(role, keys[role], rows) for role, rows in given.items()}
    lengths = columns.pop("episode_lengths", None)

    counts = {keys[role]: len(column) for role, column in columns.items()}
    if after is not None:
        counts = {keys["observations"]: len(obs), keys["next_observations"]: len(after), **counts}
    sizes = ", ".join(f"{n} {key}" for key, n in {keys["observations"]: len(obs), **counts}.items())
    if len(set(counts.values())) > 1:
        raise ValueError(f"The lengths do not match: {sizes}.")
    steps = max(counts.values(), default=len(obs) - 1 if lengths is None else int(lengths.sum()))
    if steps < 1:
        raise ValueError("There are no steps.")
    for role in set(lone) & set(END_FLAGS):
        columns[role] = np.zeros(steps, bool)
        columns[role][-1:] = _column(role, keys[role], lone[role].reshape(1))

    last = _last_rows(columns, lengths, steps)
    for role, rows in (("observations", obs), ("next_observations", after)):
        if rows is not None and rows.dtype.kind not in "biu":
            for start, chunk in chunks(rows):
                require_finite(chunk, start, f"In {keys[role]!r}, row")
    if after is not None:
        last[:-1] |= _jumps(obs, after)
    stops = np.flatnonzero(last) + 1
    require_within(len(stops), MAX_EPISODES, "episodes")
    closed = len(obs) == steps + len(stops)
    if not closed and len(obs) != steps:
        raise ValueError(
            f"The lengths do not match: {sizes}. {steps} steps in {len(stops)} episode(s) need "
            f"{steps} observations, or {steps + len(stops)} with each episode's last one."
        )
    if not single and set(keys) <= {"observations", "actions", "rewards"}:
        _doubt_one_episode(named, steps, task)

    actions, rewards = columns.get("actions"), columns.get("rewards")
    if task and actions is not None:
        actions = conform_actions(task.action_space, actions)
    never = np.zeros(steps, bool)
    done = columns.get("dones", never) & ~columns.get("truncated", never)
    terminated = columns.get("terminated", done)
    episodes = []
    for i, (start, stop) in enumerate(zip([0, *stops[:-1].tolist()], stops.tolist(), strict=True)):
        seen = span(obs, start + i, stop + i + 1) if closed else span(obs, start, stop, after)
        # With no last observation the last step is lost, and with it the termination.
        end = start + len(seen) - 1
        if end > start:
            taken = [None if x is None else x[start:end] for x in (actions, rewards)]
            ended = end == stop and bool(terminated[end - 1])
            episodes.append(Episode(cast(Array, seen), taken[0], taken[1], ended))
    return episodes


def from_arrays(named: Mapping[str, Any], task: Task | None) -> list[Episode]:
    """The episodes in a user's arrays, or in lists with one array an episode."""
    if unknown := [key for key in named if not role_of(key)]:
        raise TypeError(f"from_arrays has no argument {unknown[0]!r}.")
    named = {key: values for key, values in named.items() if values is not None}
    obs, actions = named.get("observations"), named.get("actions")
    if not (isinstance(obs, list | tuple) and obs):
        return split(named, task)
    one_step = [(), task.observation_space.shape] if task else [()]
    flat = actions is not None and len(actions) and np.ndim(actions[0]) == 0
    if flat or as_rows(obs[0]).shape in one_step:
        return split(named, task)
    for key, values in named.items():
        if np.isscalar(values) or len(values) != len(obs):
            raise ValueError(f"There are {len(obs)} episodes, so {key} needs {len(obs)} entries.")
    groups = {f"Episode {i}": {key: x[i] for key, x in named.items()} for i in range(len(obs))}
    return split_groups(groups, task)


def split_groups(groups: Mapping[str, Mapping[str, Any]], task: Task | None) -> list[Episode]:
    """The episodes in named groups of columns, each of which holds its own."""
    episodes = []
    for name, named in groups.items():
        try:
            episodes += split(named, task, single=True)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error
    return episodes


def split_tree(tree: Mapping[str, Any], task: Task | None) -> list[Episode]:
    """The episodes in nested dictionaries: flat columns at the top, or else groups at any depth."""
    groups = dict(_groups(tree, ""))
    if len(groups) > 1:
        return split_groups(groups, task)
    return split(next(iter(groups.values()), tree), task)


def _groups(tree: Mapping[str, Any], name: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    roles = set(map(role_of, tree))
    # A group with actions alone is a broken episode, which must not go missing in silence.
    if roles & {"observations", "actions"}:
        yield name, tree
        return
    # "episode_10" follows "episode_9".
    for key in sorted(tree, key=lambda k: re.sub(r"\d+", lambda digits: digits[0].zfill(20), k)):
        if isinstance(tree[key], Mapping):
            yield from _groups(tree[key], f"{name}/{key}")


def _admit(key: str, values: Any) -> Rows:
    """Judge a column by its shape and dtype, before any of it is read."""
    rows = as_rows(values)
    if rows.dtype.hasobject:
        raise ValueError(f"{key!r} holds Python objects, not numbers of one shape.")
    if rows.shape:
        require_within(len(rows), MAX_STEPS + MAX_EPISODES, f"rows in {key!r}")
        require_within(row_bytes(rows), MAX_ROW_BYTES, f"bytes in one row of {key!r}")
    return rows


def _column(role: str, key: str, rows: Rows) -> Array:
    require_within(len(rows) * row_bytes(rows), MAX_COLUMN_BYTES, f"bytes in {key!r}")
    column = rows[:]
    if column.dtype.kind not in "biuf" and role != "episode_ids":
        raise ValueError(f"{key!r} must hold numbers, not {column.dtype}.")
    if role == "actions":
        return column
    if column.size != len(column):
        raise ValueError(f"{key!r} needs one value a row, but has the shape {column.shape}.")
    column = column.reshape(-1)
    if role in FLAGS:
        if (bad := np.flatnonzero((column != 0) & (column != 1))).size:
            raise ValueError(f"{key!r} must be 0 or 1, but is {column[bad[0]]} at row {bad[0]}.")
        return column.astype(bool)
    return column


def _last_rows(columns: Mapping[str, Array], lengths: Array | None, steps: int) -> Array:
    """True at each episode's last step, by every mark that there is."""
    last = np.zeros(steps, bool)
    if (ids := columns.get("episode_ids")) is not None:
        last[:-1] = ids[1:] != ids[:-1]
        starts = np.flatnonzero(np.r_[True, last[:-1]])
        if (again := np.delete(starts, np.unique(ids[starts], return_index=True)[1])).size:
            raise ValueError(
                f"Episode {ids[again[0]]} starts again at row {again[0]}. Keep each episode's rows "
                "together, in order."
            )
    if (clock := columns.get("steps")) is not None:
        back = clock[1:] <= clock[:-1]
        if ids is not None and (bad := np.flatnonzero(back & ~last[:-1])).size:
            raise ValueError(f"The steps are out of order at row {bad[0] + 1}. Sort the rows.")
        last[:-1] |= back
    if lengths is not None:
        if lengths.sum() != steps or (lengths < 1).any() or (lengths % 1).any():
            raise ValueError(f"The episode lengths {lengths} do not divide the {steps} steps.")
        last[np.cumsum(lengths.astype(np.int64)) - 1] = True
    if "episode_starts" in columns:
        last[:-1] |= columns["episode_starts"][1:]
    for role in set(columns) & set(END_FLAGS):
        last |= columns[role]
    last[-1] = True
    return last


def _jumps(obs: Rows, after: Rows) -> Array:
    """True where a step's next observation is not the following step's observation."""
    if obs.shape != after.shape or obs.dtype.names != after.dtype.names:
        raise ValueError(
            f"Observations are {obs.shape} {obs.dtype}, but next ones {after.shape} {after.dtype}."
        )
    if (obs.dtype == np.uint8) != (after.dtype == np.uint8):
        raise ValueError(f"Observations are {obs.dtype}, but next ones {after.dtype}.")
    # One of the two may have been rounded to float32.
    floats = obs.dtype.kind == after.dtype.kind == "f"
    dtype = min(obs.dtype, after.dtype, key=lambda d: d.itemsize) if floats else None
    jumps = np.zeros(len(obs) - 1, bool)
    for start, chunk in chunks(span(obs, 1, len(obs))):
        stop = start + len(chunk)
        differs = np.asarray(chunk, dtype) != np.asarray(after[start:stop], dtype)
        jumps[start:stop] = differs.reshape(len(chunk), -1).any(axis=1)
    return jumps


def _doubt_one_episode(named: Mapping[str, Any], steps: int, task: Task | None) -> None:
    """Nothing marks an end. Speak up if that looks like an oversight."""
    advice = "Mark the ends with 'terminated' and 'truncated', or add 'episode_ids'."
    if task and task.time_limit and steps > task.time_limit + 1:
        raise ValueError(
            f"Nothing marks where episodes end, and {steps} steps exceed the environment's time "
            f"limit of {task.time_limit}. {advice}"
        )
    if unread := [key for key in named if not role_of(key)]:
        warnings.warn(
            f"All {steps} rows are read as one episode; {unread} are not read. {advice}",
            stacklevel=2,
        )
