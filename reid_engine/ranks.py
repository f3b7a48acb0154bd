"""What several training processes do together. With one process, each of these is the obvious thing."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import distributed, nn

from reid_engine.errors import ReidError

Result = TypeVar("Result")


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if world_size() > 1 else 0


def _gathered(work: Callable[[], Any]) -> list[Any]:
    """Every rank's result. An error on one is raised on all, so that none is left waiting."""
    if world_size() == 1:
        return [work()]
    try:
        own = work()
    except ReidError as error:
        own = error
    results: list[Any] = [None] * world_size()
    distributed.all_gather_object(results, own)
    for result in results:
        if isinstance(result, ReidError):
            raise result
    return results


def on_leader(work: Callable[[], Result]) -> Result:
    """Rank 0 does the work, and all get its result."""
    result: Result = _gathered(work if rank() == 0 else lambda: None)[0]
    return result


def on_each(work: Callable[[], Result]) -> list[Result]:
    return _gathered(work)


def sharded(count: int, compute: Callable[[slice], NDArray[np.float32]]) -> NDArray[np.float32]:
    """`compute(slice(0, count))`, with each rank computing its share of the rows."""
    share = slice(count * rank() // world_size(), count * (rank() + 1) // world_size())
    parts: Sequence[NDArray[np.float32]] = _gathered(lambda: compute(share))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@torch.no_grad()
def average_buffers(module: nn.Module) -> None:
    if world_size() == 1:
        return
    buffers = list(module.buffers())
    # Doubles, so that a value on which all ranks agree comes back exactly.
    flat = torch.cat([buffer.flatten().double() for buffer in buffers])
    distributed.all_reduce(flat)
    for buffer, total in zip(buffers, flat.split([buffer.numel() for buffer in buffers]), strict=True):
        buffer.copy_(total.view_as(buffer) / world_size())
