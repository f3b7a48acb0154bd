"""Atomic writes, and cheap ways to tell that a file or value has changed."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from reid_engine.errors import ReidError


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is wholly on disk."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ReidError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_writer(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def new_file(path: str | Path) -> Path:
    """The absolute path of an output that must not replace anything."""
    path = Path(path).expanduser().absolute()
    if os.path.exists(path):
        raise ReidError(f"{path} already exists. Choose another name, or delete it first.")
    return path


def stamp(path: str | Path) -> tuple[int, ...]:
    """Changes whenever the file does. The change time catches a copy that keeps size and date."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def digest(*values: object) -> str:
    """A short hash of plain values."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:24]


def content_digest(path: str | Path) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()[:24]
    except OSError as error:
        raise ReidError(f"Cannot read {path}: {error.strerror}.") from error
