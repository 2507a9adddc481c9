"""A run's folder: its identity, its lock, its checkpoint, its metrics and its results."""

import json
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from irlkit.core.extras import optional
from irlkit.core.types import Json, Metrics
from irlkit.storage import files
from irlkit.storage.atomic import PathLike, write_json
from irlkit.storage.releases import ADDED_SETTINGS
from irlkit.storage.saving import Saveable, save

CONFIG, METRICS, CHECKPOINT, ENCODER = "config.json", "metrics.jsonl", "checkpoint", "encoder"
RESULTS = ("policy", "reward")
PACKAGES = ("irlkit", "torch", "numpy", "gymnasium", "ale-py")


class RunFolder:
    """Made by :meth:`claim`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._board: Any = None

    @classmethod
    @contextmanager
    def claim(cls, where: PathLike, run: Json) -> Iterator[Self]:
        """Lock the folder for ``run``. One that holds another run, or a live one, is refused."""
        folder, run = cls(Path(where)), json.loads(json.dumps(run))
        # Checked before the lock too, since taking the lock writes a file.
        folder._require_own(run)
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise RuntimeError(f"{where} is in use by a live run. Choose another folder.") from None
        with lock:
            folder._require_own(run)
            for name in (CONFIG, CHECKPOINT, ENCODER, *RESULTS):
                for leftover in folder.path.glob(f".{name}.*.partial"):
                    shutil.rmtree(leftover)
            if not (folder.path / CONFIG).exists():
                versions = {
                    "python": platform.python_version(),
                    **{p: version(p) for p in PACKAGES},
                }
                config = {"version": files.VERSION, **run, "versions": versions}
                write_json(folder.path / CONFIG, config)
            yield folder

    def _require_own(self, run: Json) -> None:
        if self.path.is_file():
            raise ValueError(f"{self.path} is a file, not a folder for a run.")
        if not (self.path / CONFIG).exists():
            if taken := [n for n in (METRICS, CHECKPOINT, *RESULTS) if (self.path / n).exists()]:
                raise ValueError(f"{self.path} already holds {taken}, from another run.")
        elif changes := list(_differences(read_config(self.path), run)):
            raise ValueError(
                f"{self.path} holds another run: {'; '.join(changes[:4])}. Choose another folder."
            )

    def resume(self) -> Json | None:
        """The last checkpoint, if there is one. Metrics logged after it are dropped."""
        state = None
        if (self.path / CHECKPOINT).exists():
            kind, state = files.read(self.path / CHECKPOINT)
            if kind != CHECKPOINT:
                raise ValueError(f"{self.path / CHECKPOINT} holds a {kind}, not a checkpoint.")
        with (self.path / METRICS).open("ab") as log:
            log.truncate(min(log.tell(), state["metrics_bytes"]) if state else 0)
        return state

    def log(self, metrics: Metrics) -> None:
        """Append one line of metrics."""
        with (self.path / METRICS).open("a", encoding="utf-8") as log:
            log.write(json.dumps(metrics) + "\n")
        if self._board:
            for name in metrics.keys() - {"steps"}:
                self._board.add_scalar(name, metrics[name], metrics["steps"])

    @contextmanager
    def tensorboard(self, steps: int) -> Iterator[None]:
        """Log to TensorBoard as well, hiding what a broken run logged after ``steps``."""
        writer = optional("torch.utils.tensorboard", "tensorboard").SummaryWriter
        path = self.path / "tensorboard"
        with writer(path, purge_step=steps + 1, flush_secs=10) as self._board:
            yield

    def checkpoint(self, state: Json) -> None:
        """Replace the checkpoint atomically."""
        size = (self.path / METRICS).stat().st_size
        files.write(self.path / CHECKPOINT, CHECKPOINT, {**state, "metrics_bytes": size})

    def keep_encoder(self, learner: object) -> None:
        """Save the learner's encoder, if it has one and the folder does not."""
        encoder = getattr(learner, ENCODER, None)
        if encoder is not None and not (self.path / ENCODER).exists():
            save(encoder, self.path / ENCODER)

    def publish(self, learner: object) -> None:
        """Save the learner's policy and, if it has one, its reward."""
        for name in RESULTS:
            if isinstance(result := getattr(learner, name, None), Saveable):
                save(result, self.path / name)


def read_config(run_dir: PathLike) -> Json:
    """A run's method, settings, seed, environment and package versions."""
    path = Path(run_dir) / CONFIG
    try:
        config: Json = json.loads(path.read_text(encoding="utf-8"))
        newer = config["version"] > files.VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not an irlkit run's ({error}).") from error
    if newer:
        raise ValueError(f"{path} has format version {config['version']}. Upgrade irlkit.")
    return config


def read_metrics(run_dir: PathLike) -> list[Metrics]:
    """A run's metrics, oldest first. A line that is still being written is left out."""
    path = Path(run_dir) / METRICS
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n")[:-1]]
    except ValueError as error:
        raise ValueError(f"{path} is damaged ({error}).") from error


def _differences(saved: Any, wanted: Any, name: str = "") -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(wanted, dict):
        for key in sorted({*wanted, *saved} - {"version", "versions"}, key=lambda k: k != "method"):
            before, after = (run.get(key, ADDED_SETTINGS.get(key)) for run in (saved, wanted))
            yield from _differences(before, after, f"{name}.{key}".lstrip("."))
    elif saved != wanted:
        yield f"its {name} is {saved!r:.60}, not {wanted!r:.60}"
