"""Four synthetic domains, drawn on first use, so that nothing needs downloading."""

import shutil
from pathlib import Path

from filelock import FileLock

from reid_engine.errors import ReidError
from reid_engine.home import home

# Raise this when the pictures change, and retrain the demo models.
VERSION = 1
NAMES = ("demo-target", "demo-campus", "demo-station", "demo-mall")


def fingerprint(name: str) -> str:
    """Declared, because JPEG bytes vary a little between library versions."""
    return f"{name}-v{VERSION}"


def ensure(name: str) -> Path:
    folder = home() / "demo" / fingerprint(name)
    if folder.exists():
        return folder
    from reid_engine.data.demo.generate import generate

    partial = folder.with_suffix(".partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                shutil.rmtree(partial, ignore_errors=True)
                generate(name, partial)
                partial.rename(folder)
    except OSError as error:
        raise ReidError(
            f"Cannot write the demo to {folder}: {error.strerror}. Set REID_HOME to another folder."
        ) from error
    return folder
