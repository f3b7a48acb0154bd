"""How slow work reports to whoever waits for it: a terminal, a page or nobody."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def current_listener() -> Listener | None:
    return _listener.get()


def report(task: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(task, done, total)


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    """Calls `listener(task, done, total)` for the work that this thread does inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
