"""Parses the command line, runs a command, and prints its result or its error."""

import json
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import tyro

from irlkit.cli import commands

COMMANDS = {
    "expert": commands.Expert,
    "record": commands.Record,
    "encoder": commands.FitEncoder,
    "train": commands.Train,
    "eval": commands.Eval,
    "inspect": commands.Inspect,
    "report": commands.Report,
    "sweep": commands.Sweep,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run ``irlkit``, and return the exit status."""
    command: Any = tyro.extras.subcommand_cli_from_dict(
        dict(COMMANDS),
        prog="irlkit",
        description="Inverse reinforcement learning: from demonstrations to a policy and a reward.",
        args=arguments,
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    # Imported only now, so that --help does not wait for torch.
    from irlkit.cli import actions

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"warning: {message}", file=sys.stderr)
            result = actions.ACTIONS[type(command)](command)
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes a run.", file=sys.stderr)
        return 130
    except Exception as error:
        if os.environ.get("IRLKIT_TRACEBACK"):
            raise
        message = str(error) or type(error).__name__
        print(f"error: {message}", file=sys.stderr)
        if command.json:
            print(json.dumps({"error": message}))
        return 1
    print(json.dumps(result, indent=2) if command.json else "\n".join(_lines(result)))
    return 0


def _lines(result: dict[str, Any], indent: str = "") -> list[str]:
    lines = []
    for key, value in result.items():
        if isinstance(value, dict) and value:
            lines += [f"{indent}{key}:", *_lines(value, indent + "  ")]
        elif key != "returns" and value not in (None, {}):
            lines.append(f"{indent}{key}: {f'{value:.6g}' if isinstance(value, float) else value}")
    # What a file says about itself must not be able to steer the terminal.
    return ["".join(c if c.isprintable() else "?" for c in line) for line in lines]
