"""The user's library: names for datasets and checkpoints that stay where they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from filelock import FileLock
from pydantic import BaseModel

from reid_engine.errors import ReidError, unknown_name
from reid_engine.files import write_atomically
from reid_engine.home import home
from reid_engine.schema import Schema
from reid_engine.stored import parse_stored

FORMAT = 1
MAX_NAME_LENGTH = 80
Kind = Literal["dataset", "model"]


class Entry(Schema):
    path: str
    fingerprint: str = ""
    corrections: dict[str, Any] = {}


class _Library(BaseModel):
    format: int = FORMAT
    dataset: dict[str, Entry] = {}
    model: dict[str, Entry] = {}


def _read() -> _Library:
    path = home() / "library.json"
    return parse_stored(_Library, path.read_bytes(), path) if path.exists() else _Library()


def entries(kind: Kind) -> dict[str, Entry]:
    return dict(getattr(_read(), kind))


@contextmanager
def _editing(kind: Kind) -> Iterator[dict[str, Entry]]:
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "library.lock"):
        library = _read()
        yield getattr(library, kind)
        write_atomically(home() / "library.json", library.model_dump_json(indent=2))


def checked_name(name: str) -> str:
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or set(name) & set("/\\:") or name[0] in ".-":
        raise ReidError(
            f"A name has 1 to {MAX_NAME_LENGTH} characters, none of / \\ :, and does not start with a dot or a dash."
        )
    if name.startswith(("demo-", "imagenet-")):
        raise ReidError("Names that start with demo- or imagenet- are kept for what ships with ReID Lab.")
    return name


def _claim(named: dict[str, Entry], kind: Kind, name: str, entry: Entry) -> None:
    held = named.get(name, entry)
    moved = bool(entry.fingerprint) and held.fingerprint == entry.fingerprint
    if held.path != entry.path and not moved:
        raise ReidError(f"The {kind} name '{name}' is taken by {held.path}. Choose another, or forget that one first.")
    named[name] = entry


def remember(kind: Kind, name: str, entry: Entry) -> str:
    name = checked_name(name)
    with _editing(kind) as named:
        _claim(named, kind, name, entry)
    return name


def rename(kind: Kind, name: str, new_name: str) -> None:
    with _editing(kind) as named:
        if name not in named:
            raise unknown_name(f"added {kind}", name, named)
        _claim(named, kind, checked_name(new_name), named.pop(name))


def forget(kind: Kind, name: str) -> None:
    """Drops the name. The files stay."""
    with _editing(kind) as named:
        if name not in named:
            raise unknown_name(f"added {kind}", name, named)
        del named[name]
