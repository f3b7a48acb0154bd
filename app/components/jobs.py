"""Slow work on threads of its own, so that a click elsewhere does not lose it. Recent results are kept for all tabs."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import streamlit as st

from components.messages import plain
from reid_engine import progress
from reid_engine.home import home

Result = TypeVar("Result")
_lock = threading.Lock()
_jobs: dict[str, OrderedDict[Hashable, "Job"]] = defaultdict(OrderedDict)


class Job:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.future: Future[Any] = Future()
        self.latest = ("Working", 0, 1)
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            with progress.reporting_to(lambda *report: setattr(self, "latest", report)):
                self.future.set_result(work())
        except BaseException as error:
            self.future.set_exception(error)

    def finishes_within(self, seconds: float) -> bool:
        return bool(wait([self.future], seconds).done)

    def result(self) -> Any:
        """Shows progress while it waits. Each update also lets Streamlit leave for a newer click."""
        if not self.finishes_within(0.4):
            bar = st.empty()
            while not self.finishes_within(0.25):
                task, done, total = self.latest
                bar.progress(
                    min(1.0, done / max(total, 1)), plain(task) + (f": {done:,} of {total:,}" if total > 1 else "…")
                )
            bar.empty()
        return self.future.result()


def start(kind: str, key: Hashable, work: Callable[[], Any], keep: int = 6) -> Job:
    """The job for this key, started if need be. `keep` bounds the finished jobs of this kind. Failures are retried."""
    key = home(), key
    with _lock:
        jobs = _jobs[kind]
        if key not in jobs or (jobs[key].future.done() and jobs[key].future.exception()):
            jobs[key] = Job(work)
        jobs.move_to_end(key)
        for old in [old for old in list(jobs)[:-keep] if jobs[old].future.done()]:
            del jobs[old]
        return jobs[key]


def run(kind: str, key: Hashable, work: Callable[[], Result], keep: int = 6) -> Result:
    result: Result = start(kind, key, work, keep).result()
    return result


def forget(kind: str, key: Hashable) -> None:
    with _lock:
        _jobs[kind].pop((home(), key), None)
