"""Inverse reinforcement learning from pixels, in minutes on a CPU."""

import lazy_loader

from irlkit.envs.registration import register as _register

__version__ = "0.1.0"

# The public names are listed once, in __init__.pyi. Each is imported when first used, so that
# `irlkit --help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_register()
