"""Results go to standard output. Progress, notes and errors go to standard error."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn

from cyclopts import Parameter

from reid_engine import progress
from reid_engine.errors import ReidError

AsJson = Annotated[bool, Parameter(name="--json", help="Print only JSON.")]
ModelName = Annotated[str, Parameter(help="A checkpoint, a run folder or a model's name.")]
DatasetName = Annotated[str, Parameter(help="A folder, a CSV manifest or a dataset's name.")]
Device = Annotated[str, Parameter(help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[str, Parameter(help="auto, fp32, bf16 or fp16.")]
Expert = Annotated[str | None, Parameter(help="The expert that serves, for a model that has several.")]
FreeOptions = Annotated[str, Parameter(allow_leading_hyphen=True, show=False)]


def parse_options(words: Sequence[str]) -> dict[str, str]:
    """Reads `--name value` and `--name=value`. A bare `--name` is true, and `--no-name` false."""
    options, waiting = {}, ""
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            negated = name.startswith("no-") and not equals
            name = name.removeprefix("no-" * negated).replace("-", "_")
            options[name] = value if equals else "false" if negated else "true"
            waiting = "" if equals or negated else name
        elif waiting:
            options[waiting], waiting = word, ""
        else:
            raise ReidError(f"'{word}' belongs to no option. Write --name value, and repeat --source for each source.")
    return options


def _plain(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)


def say(text: str) -> None:
    print(_plain(text))


def fail(message: str) -> NoReturn:
    print(_plain(f"Error: {message}"), file=sys.stderr)
    sys.exit(1)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(_plain(record.getMessage()), file=sys.stderr)


class _Bars:
    """A bar for each task under way, in a terminal. In a log, a line at every tenth of training."""

    def __init__(self) -> None:
        self._display: Any = None
        self._tasks: dict[str, Any] = {}

    def __call__(self, task: str, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            if task == "Training" and done % max(1, total // 10) == 0:
                print(f"Step {done:,} of {total:,}", file=sys.stderr)
            return
        if self._display is None:
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

            columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
            console = Console(stderr=True)
            self._display = Progress(
                *columns, TimeRemainingColumn(), console=console, transient=True, redirect_stdout=False
            )
        if task not in self._tasks:
            self._display.start()
            self._tasks[task] = self._display.add_task(_plain(task), total=total, completed=done)
        self._display.update(self._tasks[task], completed=done)
        if done >= total:
            self._display.remove_task(self._tasks.pop(task))
        if not self._tasks:
            self.close()

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()


@contextmanager
def showing_progress() -> Iterator[None]:
    logger, notes, bars = logging.getLogger("reid_engine"), _Notes(), _Bars()
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    try:
        with progress.reporting_to(bars):
            yield
    finally:
        bars.close()
        logger.removeHandler(notes)
