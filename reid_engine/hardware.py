"""Choosing the device and the number format."""

import ctypes
import os
import platform
from typing import Literal

import torch

from reid_engine.errors import ReidError

Precision = Literal["auto", "fp32", "bf16", "fp16"]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(name: str = "auto") -> torch.device:
    """CUDA when there is one, unless `name` or the variable REID_DEVICE says otherwise."""
    if name == "auto":
        name = os.environ.get("REID_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise ReidError(f"'{name}' is not a device. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ReidError(f"There is no device {name}: PyTorch sees {torch.cuda.device_count()} CUDA devices.")
    return torch.device(name)


def pick_precision(device: torch.device, wanted: str, image_width: int) -> str:
    """16-bit arithmetic only where the hardware has it, since emulating it is slower than fp32."""
    if wanted in DTYPES:
        return wanted
    if wanted != "auto":
        raise ReidError(f"'{wanted}' is not a precision. Use auto, fp32, bf16 or fp16.")
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return "bf16" if generation >= 8 else "fp16" if generation == 7 else "fp32"
    # With PyTorch 2.11, one CPU gave wrong bf16 values for networks whose maps shrink to one column.
    return "bf16" if torch.cpu._is_avx512_bf16_supported() and image_width >= 64 else "fp32"


def keep_freed_memory() -> None:
    """Stops glibc from handing large tensors back to the system, only to fault them in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        set_option = ctypes.CDLL(None).mallopt
        set_option(mmap_threshold, 2**30)
        set_option(trim_threshold, 2**31 - 1)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} thread" + "s" * (torch.get_num_threads() > 1)
