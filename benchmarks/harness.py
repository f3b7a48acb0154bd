"""Timing two sides in turn, each in a process of its own so that their memory and threads stay apart."""

import ctypes
import gc
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch


class Work(NamedTuple):
    run: Callable[[], Any]
    note: str = ""


Side = Callable[[], Work]
"""Prepares its inputs, untimed."""


class Timing(NamedTuple):
    seconds: float
    added_bytes: int
    """The peak while working, above what the prepared process held. On a GPU, of its memory."""
    result: Any
    note: str


@dataclass(frozen=True)
class Row:
    title: str
    sides: Sequence[Side]
    """Ours, and what it stands beside if anything."""
    agreement: Callable[..., tuple[bool, str]]
    """Whether the sides' results agree, and how closely."""
    warm_up: bool = True
    """Whether an untimed run comes first. Long, plain computations need none."""


_prepared: list[tuple[Work, int]] = []


def seconds(*actions: Callable[[], object]) -> float:
    began = time.perf_counter()
    for action in actions:
        action()
    return time.perf_counter() - began


def _memory(field: str) -> int:
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated() if field == "VmHWM" else torch.cuda.memory_allocated()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _prepare(side: Side) -> None:
    multiprocessing.set_start_method("fork", force=True)  # for the peer's data loaders
    work = side()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    _prepared.append((work, _memory("VmRSS")))


def _time_once() -> Timing:
    work, held = _prepared[0]
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
    else:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    began = time.perf_counter()
    result = work.run()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return Timing(time.perf_counter() - began, _memory("VmHWM") - held, result, work.note)


def _worker(side: Any) -> ProcessPoolExecutor:
    """A peer runs with OpenMP's own defaults, not with those that importing ReID Lab sets."""
    is_peer = getattr(side, "func", side).__module__.endswith(".peers")
    ours = os.environ.pop("GOMP_SPINCOUNT") if is_peer else os.environ["GOMP_SPINCOUNT"]
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    worker.submit(id, side)  # starts it, so that both sides import at once
    os.environ["GOMP_SPINCOUNT"] = ours
    return worker


def measure(row: Row, repeats: int) -> list[Timing]:
    """For each side, the median time and the highest peak."""
    with ExitStack() as stack:
        workers = [stack.enter_context(_worker(side)) for side in row.sides]
        for worker, side in zip(workers, row.sides, strict=True):
            worker.submit(_prepare, side).result()
        turns = [[worker.submit(_time_once).result() for worker in workers] for _ in range(row.warm_up + repeats)]
    return [
        own[-1]._replace(
            seconds=statistics.median(each.seconds for each in own), added_bytes=max(each.added_bytes for each in own)
        )
        for own in zip(*turns[row.warm_up :], strict=True)
    ]
