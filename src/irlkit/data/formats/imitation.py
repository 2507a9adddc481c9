"""What the imitation library saves: a folder of Arrow files, and an older ``.npz``."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from irlkit.core.task import Task
from irlkit.data.arrays.columns import split_groups
from irlkit.data.episode import Episode
from irlkit.data.formats.arrow import arrow_rows, open_table
from irlkit.data.formats.errors import damage


def read_arrow(folder: Path, task: Task | None) -> list[Episode]:
    """Each row of the tables is an episode. ``infos`` is pickled, and is left unread."""
    with damage(ValueError):
        shards = json.loads((folder / "state.json").read_bytes())["_data_files"]
    groups: dict[str, dict[str, Any]] = {}
    for shard in shards:
        table = open_table(folder / Path(shard["filename"]).name, stream=True)
        if missing := {"obs", "acts", "terminal"} - set(table.column_names):
            raise ValueError(f"It is not imitation's: its table lacks {sorted(missing)}.")
        if not len(table):
            raise EOFError(f"{shard['filename']} has no rows")
        columns = {key: table[key] for key in ("obs", "acts", "rews") if key in table.column_names}
        for terminal, *cells in zip(table["terminal"].to_pylist(), *columns.values(), strict=True):
            named = {key: arrow_rows(x.values) for key, x in zip(columns, cells, strict=True)}
            groups[f"Episode {len(groups)}"] = {**named, "terminal": terminal}
    return split_groups(groups, task)


def npz_columns(named: dict[str, Any]) -> dict[str, Any]:
    """Plain columns from ``indices``, where episodes start, and one ``terminal`` an episode."""
    steps, terminal = len(named["acts"]), named["terminal"][:]
    stops = np.append(named["indices"][:], steps).astype(np.int64)
    lengths = np.diff(stops, prepend=0)
    if len(terminal) != len(stops) or (lengths < 1).any():
        raise ValueError(
            f"Its 'indices' do not divide {steps} actions into the {len(terminal)} episodes of "
            "'terminal'."
        )
    terminated = np.zeros(steps, bool)
    terminated[stops - 1] = terminal
    kept: dict[str, Any] = {key: named[key] for key in ("obs", "acts", "rews") if key in named}
    return {**kept, "terminated": terminated, "episode_lengths": lengths}
