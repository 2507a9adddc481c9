"""``load_demos``: tells the formats apart, and hands a file to its reader."""

import errno
from contextlib import ExitStack
from pathlib import Path

from irlkit.core.task import Task
from irlkit.core.types import AnyEnv
from irlkit.data.demos import Demos
from irlkit.data.episode import Episode
from irlkit.data.formats import csv, hdf5, imitation, minari, npz
from irlkit.data.formats.errors import PICKLE, damage
from irlkit.storage import files
from irlkit.storage.atomic import PathLike


def load_demos(path: PathLike, env: AnyEnv | Task | None = None) -> Demos:
    """Read demonstrations: irlkit's own, ``.npz``, HDF5, CSV, Minari or imitation's.

    No code in the file is run. Given ``env``, the episodes are checked against its spaces and
    brought to its form. A file that is damaged or does not fit raises ``ValueError``.
    """
    path, task = Path(path).expanduser(), None if env is None else Task.of(env)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "No such file", str(path))
    if files.is_irlkit_file(path):
        kind, state = files.read(path)
        if kind != Demos.kind:
            raise ValueError(f"{path} holds a {kind}, not demonstrations. Use irlkit.load.")
        demos = Demos.from_state(state)
        return demos.for_env(task) if task else demos
    try:
        with damage(), ExitStack() as opened:
            if folder := minari.find(path):
                return minari.read(folder, task, opened)
            return Demos.from_foreign(_episodes(path, task, opened), task)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _episodes(path: Path, task: Task | None, opened: ExitStack) -> list[Episode]:
    suffix = path.suffix.lower()
    if (path / "state.json").is_file():
        return imitation.read_arrow(path, task)
    if path.is_dir():
        names = ", ".join(sorted(p.name for p in path.iterdir())[:10])
        raise ValueError(f"This folder is no Minari or imitation dataset. It holds: {names}.")
    with path.open("rb") as file:
        head = file.read(4)
    if not head:
        raise ValueError("It is empty.")
    if head.startswith(b"PK") and suffix != ".csv":
        return npz.read(path, task, opened)
    if head.startswith(b"\x80") or suffix in (".pkl", ".pickle"):
        raise ValueError(f"It is {PICKLE}")
    if head.startswith(b"\x89HDF") or suffix in (".h5", ".hdf5"):
        return hdf5.read(path, task, opened)
    if suffix in (".csv", ".tsv", ".txt"):
        return csv.read(path, task)
    raise ValueError(
        "It is damaged, or in no format that load_demos reads: irlkit's own, .npz, HDF5, .csv, or "
        "the folder of a Minari or an imitation dataset."
    )
