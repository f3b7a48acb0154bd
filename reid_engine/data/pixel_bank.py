"""Training images, decoded once."""

import tempfile
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from reid_engine import progress
from reid_engine.data.images import Resize, load_pixels
from reid_engine.errors import ReidError
from reid_engine.home import home

_CHUNK = 1024


def to_device(values: NDArray[np.generic] | Tensor, device: torch.device) -> Tensor:
    """Copies host values without making the host wait for the GPU's queue."""
    tensor = torch.as_tensor(values)
    if device.type == "cuda" and tensor.device.type == "cpu":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


class PixelBank:
    """Lives in a mapped temporary file, so it may exceed memory, or on the GPU where it easily fits."""

    def __init__(self, paths: Sequence[str], size: tuple[int, int], resize: Resize, device: torch.device) -> None:
        self._device = device
        try:
            home().mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=home()) as file:
                for start in range(0, len(paths), _CHUNK):
                    file.write(load_pixels(paths[start : start + _CHUNK], size, resize).data)
                    progress.report("Reading training images", min(start + _CHUNK, len(paths)), len(paths))
                file.flush()
                self._pixels = torch.from_numpy(np.memmap(file, np.uint8, "r+", shape=(len(paths), *size, 3)))
        except OSError as error:
            megabytes = len(paths) * size[0] * size[1] * 3 / 1e6
            raise ReidError(f"Decoded images need {megabytes:,.0f} MB in {home()}: {error.strerror}.") from error
        if device.type == "cuda" and self._pixels.numel() < torch.cuda.mem_get_info(device)[0] / 5:
            self._pixels = self._pixels.to(device)

    def __getitem__(self, rows: NDArray[np.int64]) -> Tensor:
        """N x 3 x H x W bytes on the training device, channels last in memory."""
        chosen = self._pixels.index_select(0, to_device(rows, self._pixels.device))
        return to_device(chosen, self._device).permute(0, 3, 1, 2)
