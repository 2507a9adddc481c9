"""What a timing was measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path

import torch

from irlkit.core.hardware import conv_dtype, default_device


def describe_machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    git = ["git", "-C", Path(__file__).parent, "rev-parse", "--short", "HEAD"]
    return {
        "commit": subprocess.run(git, capture_output=True, text=True, check=False).stdout.strip(),
        "cpu": named[1] if named else platform.processor(),
        "cores": os.cpu_count(),
        "device": str(default_device()),
        "bfloat16": conv_dtype(default_device()) == torch.bfloat16,
        "torch": torch.__version__,
    }
