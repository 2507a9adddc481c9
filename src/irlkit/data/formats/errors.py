"""The errors that the readers share."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError

PICKLE = (
    "a pickle, which can run any code when it is read. If you trust it, unpickle it yourself and "
    "save plain arrays: numpy.savez('demos.npz', observations=..., next_observations=..., "
    "actions=..., terminals=..., timeouts=...)."
)
#: What zipfile, NumPy's header parser, h5py and Pillow raise on bad bytes, or a reader on bad JSON.
DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, TokenError, SyntaxError,
    OSError, RuntimeError, LookupError, TypeError,
)  # fmt: skip


@contextmanager
def damage(*more: type[Exception]) -> Iterator[None]:
    """Turn what a library raises on bad bytes, and ``more``, into one kind of ``ValueError``."""
    try:
        yield
    except PermissionError:
        raise
    except DAMAGE + more as error:
        raise ValueError(f"It is damaged or cut short ({type(error).__name__}: {error})") from error
