"""Optional dependencies."""

import importlib
from importlib.metadata import requires
from typing import Any


def optional(module: str, extra: str) -> Any:
    """Import a module that comes with ``extra``, or raise an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        # The packages by name, so that the command works however irlkit itself was installed.
        wanted = (line.partition(";") for line in requires("irlkit") or ())
        packages = [f'"{name}"' for name, _, marker in wanted if extra in marker]
        raise ImportError(
            f"This needs irlkit's extra {extra!r} ({error}). Run: pip install {' '.join(packages)}"
        ) from error
