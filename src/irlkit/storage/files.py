"""irlkit's file format: a safetensors file whose metadata holds a checksummed JSON tree.

The tree is any nesting of dictionaries, lists, JSON values, arrays and tensors. Each array is
stored as its bytes, and its place in the tree holds its name, dtype, shape and CRC-32.
"""

import errno
import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from irlkit.core.types import Array, Json
from irlkit.storage.atomic import PathLike, atomic

#: The version that this release writes, for every kind of file.
VERSION = 1


def write(path: PathLike, kind: str, state: Json) -> None:
    """Write ``state`` atomically."""
    blobs: dict[str, Array] = {}
    text = json.dumps({"kind": kind, "version": VERSION, "state": _pack(state, blobs)})
    metadata = {"irlkit": text, "crc32": str(zlib.crc32(text.encode()))}
    with atomic(path) as partial:
        try:
            safetensors.numpy.save_file(blobs, partial, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(f"Could not write {path}: {error}") from error


def read(path: PathLike) -> tuple[str, Json]:
    """Return the kind and the state. Arrays are memory-mapped, and are checked first."""
    if not Path(path).exists():
        raise FileNotFoundError(errno.ENOENT, "No such file", str(path))
    if Path(path).is_dir():
        names = sorted(p.name for p in Path(path).iterdir() if not p.name.startswith("."))
        raise ValueError(f"{path} is a folder. Give one of its files: {', '.join(names[:10])}.")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            text = metadata["irlkit"]
            if metadata["crc32"] != str(zlib.crc32(text.encode())):
                raise ValueError("its description fails its checksum")
            header = json.loads(text)
            if header["version"] <= VERSION:
                return header["kind"], _unpack(header["state"], file.get_tensor)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not an irlkit file ({error}).") from error
    raise ValueError(
        f"{path} has format version {header['version']}, and this irlkit reads up to {VERSION}. "
        "Upgrade irlkit."
    )


def is_irlkit_file(path: PathLike) -> bool:
    """Whether ``path`` begins as a safetensors file does: a length, then a JSON header."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def fingerprint(state: Any) -> str:
    """A short checksum of a tree, to tell whether two runs were given the same data."""
    return f"{zlib.crc32(json.dumps(_pack(state, {}), sort_keys=True).encode()):08x}"


def _pack(node: Any, blobs: dict[str, Array]) -> Any:
    if isinstance(node, np.ndarray | torch.Tensor):
        if isinstance(node, torch.Tensor) and node.dtype == torch.bfloat16:
            node = node.float()  # NumPy has no bfloat16, and widening loses nothing.
        array = node if isinstance(node, np.ndarray) else node.numpy(force=True)
        name = str(len(blobs))
        # safetensors silently misreads an array that is not contiguous.
        blobs[name] = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        tag = "array" if isinstance(node, np.ndarray) else "tensor"
        return {tag: [name, dtype_to_descr(array.dtype), array.shape, zlib.crc32(blobs[name].data)]}
    if isinstance(node, dict):
        return {"dict": {key: _pack(value, blobs) for key, value in node.items()}}
    if isinstance(node, list | tuple):
        return [_pack(value, blobs) for value in node]
    return node.item() if isinstance(node, np.generic) else node


def _unpack(node: Any, blob: Callable[[str], torch.Tensor]) -> Any:
    if isinstance(node, list):
        return [_unpack(value, blob) for value in node]
    if not isinstance(node, dict):
        return node
    [(tag, content)] = node.items()
    if tag == "dict":
        return {key: _unpack(value, blob) for key, value in content.items()}
    name, descr, shape, crc = content
    data = blob(name).numpy()
    if zlib.crc32(data.data) != crc:
        raise ValueError(f"array {name} fails its checksum")
    array = np.frombuffer(data.data, descr_to_dtype(descr)).reshape(shape)
    if tag == "tensor":
        return torch.from_numpy(array.copy())
    return array if array.flags.aligned else array.copy()
