"""CSV with one row a step."""

from pathlib import Path
from typing import Any

import numpy as np

from irlkit.core.task import Task
from irlkit.core.types import Array
from irlkit.data.arrays.columns import END_FLAGS, FLAGS, split
from irlkit.data.episode import Episode
from irlkit.data.formats.csv_table import read_table


def read(path: Path, task: Task | None) -> list[Episode]:
    """A row with no action holds the last observation of its episode."""
    columns, numbers, unread = read_table(path)
    named = _close_episodes(columns, numbers)
    try:
        return split(dict.fromkeys(unread) | named, task)
    except ValueError as error:
        note = " Rows count the steps below the header, from 0." if " row " in str(error) else ""
        raise ValueError(f"{error}{note}") from None


def _close_episodes(columns: dict[str, Array], numbers: Array) -> dict[str, Any]:
    """Take the rows that hold only a last observation out of the columns with one row a step."""

    def refuse(bad: Array, problem: str) -> None:
        if bad.any():
            raise ValueError(f"Line {numbers[bad][0]} {problem}.")

    sign = next((role for role in ("actions", "rewards", *END_FLAGS) if role in columns), None)
    closing = np.zeros(len(numbers), bool)
    if sign:
        closing[:] = np.isnan(columns[sign]).all(axis=1)
    for role, column in columns.items():
        if role in FLAGS:
            column[np.isnan(column)] = 0
            refuse((column[:, 0] != 0) & (column[:, 0] != 1), f"needs 0 or 1 for {role}")
        elif role != "episode_ids":
            needed = ~closing | (role == "observations")
            refuse(needed & ~np.isfinite(column).all(axis=1), f"lacks a finite number for {role}")
    if closing.any():
        opening = np.r_[True, closing[:-1]]
        ending = np.r_[np.zeros(len(numbers) - 1, bool), True]
        if (ids := columns.get("episode_ids")) is not None:
            ending[:-1] = ids[1:, 0] != ids[:-1, 0]
            refuse(closing & ~ending, f"has no {sign}, but its episode goes on")
        refuse(closing & opening, f"has no {sign}, and follows no step")
        refuse(ending & ~closing, f"ends an episode, but unlike other ends it has {sign}")
        for role in set(columns) & set(END_FLAGS):
            flags = columns[role][:, 0]
            flags[np.flatnonzero(closing) - 1] += flags[closing]
            flags.clip(max=1, out=flags)
            refuse((flags == 1) & ~closing & ~np.r_[closing[1:], True], "ends an episode too early")
        whole = () if "next_observations" in columns else ("observations",)
        columns = {role: x if role in whole else x[~closing] for role, x in columns.items()}
        columns["episode_lengths"] = np.flatnonzero(closing) - np.flatnonzero(opening)
    return columns
