"""What a timing was measured on."""

import os
import platform
import re
from pathlib import Path

import torch

from irlkit.core.hardware import conv_dtype, default_device


def describe_machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return {
        "cpu": named[1] if named else platform.processor(),
        "cores": os.cpu_count(),
        "device": str(default_device()),
        "bfloat16": conv_dtype(default_device()) == torch.bfloat16,
        "torch": torch.__version__,
    }
