"""Demonstrations in files: one module a format."""

from irlkit.data.formats.load import load_demos
from irlkit.data.formats.minari import export_minari

__all__ = ["export_minari", "load_demos"]
