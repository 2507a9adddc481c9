"""Device, precision and threads, chosen from the machine."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch


def default_device() -> torch.device:
    """``IRLKIT_DEVICE`` if set, else CUDA where there is one, else the CPU."""
    fastest = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(os.environ.get("IRLKIT_DEVICE", fastest))


def conv_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it; ``IRLKIT_BFLOAT16=0`` says never."""
    allowed = os.environ.get("IRLKIT_BFLOAT16") != "0"
    return torch.bfloat16 if allowed and _has_bfloat16(device.type) else torch.float32


@cache
def _has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # oneDNN's own check also says yes to emulation, which is slower than float32.
    return device_type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each update's activations back to the system.

    Faulting those pages in again can take a quarter of a convolutional update.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 * 2**20)
        libc.mallopt(trim_threshold, 512 * 2**20)


@contextmanager
def threads(limit: int | None) -> Iterator[None]:
    """Hold torch to ``limit`` threads: idle ones spin, which slows small work and emulators."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(limit or before, before))
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw initial weights from ``seed``, and leave torch's global generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
