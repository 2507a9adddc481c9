"""Writes that either finish or leave the old file as it was."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike: TypeAlias = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path beside ``path``, and move it there once it is whole and on disk."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Give the path of a file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # A folder of its own also holds the temporary files that a library's writer may leave.
    scratch = Path(tempfile.mkdtemp(".partial", f".{target.name}.", target.parent))
    try:
        partial = scratch / target.name
        partial.touch()
        usual = partial.stat().st_mode
        yield partial
        partial.chmod(usual)
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_json(path: PathLike, data: Any) -> None:
    """Write indented JSON atomically."""
    with atomic(path) as partial:
        partial.write_text(json.dumps(data, indent=2) + "\n", encoding="utf-8")


def save_figure(figure: "Figure", path: PathLike | None) -> "Figure":
    """Write ``figure`` to ``path``, if there is one, in the format of its suffix or as PNG."""
    if path is not None:
        with atomic(path) as partial:
            figure.savefig(partial, format=Path(path).suffix[1:].lower() or "png")
    return figure
