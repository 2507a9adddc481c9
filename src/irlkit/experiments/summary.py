"""What a file or a run folder holds, as plain values."""

import math
from pathlib import Path

from irlkit.core.task import Task
from irlkit.core.types import AnyEnv, Json
from irlkit.data.formats import load_demos
from irlkit.loop.run_folder import CONFIG, read_config, read_metrics
from irlkit.storage import files


def summarise(path: Path, env: AnyEnv | None = None) -> Json:
    """Describe a run folder, one of irlkit's files, or demonstrations in any supported format."""
    if (path / CONFIG).is_file():
        config, metrics = read_config(path), read_metrics(path)
        config["env"] = _describe(config["env"]) | {"num_envs": config["env"]["num_envs"]}
        return {"kind": "run", **config, "latest": metrics[-1] if metrics else None}
    if files.is_irlkit_file(path):
        kind, state = files.read(path)
        if kind != "demos":
            encoder = state if kind == "encoder" else state.get("encoder") or {}
            return {
                "kind": kind,
                "path": str(path),
                "env": _describe(state["task"]) if "task" in state else None,
                "encoder": encoder.get("builtin") or encoder.get("custom"),
                "parameters": sum(math.prod(w.shape) for w in state.get("weights", {}).values()),
            }
    demos = load_demos(path, env)
    returns = demos.returns
    return {
        "kind": "demos",
        "path": str(path),
        "env": demos.task and _describe(demos.task.to_json()),
        "episodes": len(demos),
        "steps": demos.steps,
        "terminated": sum(episode.terminated for episode in demos),
        "observations": f"{demos.layout.shape} {demos.frames.dtype}",
        "actions": demos.has_actions,
        "mean_return": None if returns is None else float(returns.mean()),
    }


def _describe(saved: Json) -> Json:
    task = Task.from_json(saved)
    spaces = {"observations": str(task.observation_space), "actions": str(task.action_space)}
    return {"name": task.name, "options": task.options, **spaces}
