"""A run as plain values, which a TOML file, the command line or a sweep can give."""

import json
import tomllib
import zlib
from dataclasses import MISSING, asdict, dataclass, field, fields, is_dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from irlkit.core.types import Json
from irlkit.storage.releases import ADDED_FIELDS

RESULT = "result.json"


@dataclass(frozen=True)
class Experiment:
    """One run, from demonstrations to an evaluated policy."""

    #: A learner's name in lower case, such as "airl", "dagger", "gangcl" or "sac".
    method: str
    #: A game or a Gymnasium id.
    env: str
    #: A file of demonstrations. Without one, the game's bundled expert is recorded.
    demos: str | None = None
    #: How many demonstrations to use: by default all of the file's, or 20 recorded ones.
    episodes: int | None = None
    #: A built-in encoder's name, a saved encoder's path, or "none". By default "vqvae" on images.
    encoder: str | None = None
    #: For an RL method: a saved reward to train on, in place of the environment's.
    reward: str | None = None
    #: Replace that reward by a control: "constant" or "untrained".
    control: str | None = None
    #: The budget. By default it is chosen from the method and the spaces.
    steps: int | None = None
    #: Afterwards, train a new PPO on the frozen reward for this many steps.
    retrain_steps: int = 0
    eval_episodes: int = 32
    seed: int = 0
    num_envs: int = 16
    #: Options of ``make_env``.
    env_options: Json = field(default_factory=dict)
    #: Fields of the method's config. ``preset = "thesis"`` starts from that preset. The table
    #: ``learner`` has the fields of that learner's config.
    config: Json = field(default_factory=dict)
    #: The RL method inside one that holds an agent, such as "sac". By default the method's own.
    learner: str | None = None
    #: For "dagger": a saved policy or a run folder to ask. By default the game's bundled expert.
    expert: str | None = None
    #: For "preferences": a JSON file with lists of numbers of episodes in ``demos``, best first.
    rankings: str | None = None


def finished_result(experiment: Experiment, run_dir: Path) -> Json | None:
    """The result in ``run_dir``, if it is that of exactly this experiment."""
    try:
        result: Json = json.loads((run_dir / RESULT).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        # The result can be made again from the run's checkpoint.
        return None
    return result if result.items() >= identity(experiment).items() else None


def identity(experiment: Experiment) -> Json:
    """The settings, and a checksum of each file that they name."""
    inputs = {}
    for name in ("demos", "encoder", "reward", "expert", "rankings"):
        if (where := getattr(experiment, name)) and (path := Path(where)).exists():
            path = Path(policy_file(where)) if name == "expert" else path
            crc = 0
            for part in [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*"))):
                with part.open("rb") as file:
                    while chunk := file.read(2**22):
                        crc = zlib.crc32(chunk, crc)
            inputs[name] = f"{crc:08x}"
    settings = {k: v for k, v in asdict(experiment).items() if v or k not in ADDED_FIELDS}
    return {"experiment": json.loads(json.dumps(settings)), "inputs": inputs}


def policy_file(name: str) -> str | Path:
    """The policy inside ``name`` if that is a run folder, and otherwise ``name``."""
    return Path(name, "policy") if Path(name, "policy").is_file() else name


def build(kind: type[Any], values: Json, base: Any = None) -> Any:
    """The dataclass ``kind`` from nested dictionaries, over ``base`` or over its defaults."""
    values = dict(values)
    if preset := values.pop("preset", None):
        presets = [name for name, member in vars(kind).items() if isinstance(member, classmethod)]
        if preset not in presets:
            raise ValueError(f"{kind.__name__} has no preset {preset!r}. It has: {presets}.")
        base = getattr(kind, preset)()
    known = {f.name: (f.type, *get_args(f.type)) for f in fields(kind)}
    for name, value in values.items():
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"It has: {', '.join(known)}."
            raise ValueError(f"{kind.__name__} has no setting {name!r}. {hint}")
        inner = next((k for k in known[name] if isinstance(k, type) and is_dataclass(k)), None)
        if inner and isinstance(value, dict):
            values[name] = build(inner, value, getattr(base, name, None))
        elif inner and value in (False, "none"):
            # TOML has no null.
            values[name] = None
        elif isinstance(value, list):
            values[name] = tuple(value)
        elif int in known[name] and isinstance(value, float) and value.is_integer():
            values[name] = int(value)
    needed = [f.name for f in fields(kind) if f.default is f.default_factory is MISSING]
    if missing := [name for name in needed if name not in values]:
        raise ValueError(f"{kind.__name__} needs a value for {' and '.join(missing)}.")
    return kind(**values) if base is None else replace(base, **values)


def assign(settings: Json, path: str, value: Any) -> None:
    """Set a dotted ``path`` of nested dictionaries."""
    *parents, name = path.split(".")
    for parent in parents:
        settings = settings.setdefault(parent, {})
        if not isinstance(settings, dict):
            raise ValueError(f"Cannot set {path}: {parent} is not a table.")
    settings[name] = value


def read_toml(path: str | Path) -> Json:
    """Parse a TOML file, naming it in any error."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
