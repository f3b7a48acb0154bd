"""Where user data and bundled files live."""

import os
from pathlib import Path

from platformdirs import user_data_path

PACKAGE = Path(__file__).resolve().parent


def home() -> Path:
    return Path(os.environ.get("REID_HOME") or user_data_path("reid-lab", appauthor=False)).expanduser().absolute()


def bundled(name: str) -> Path:
    """A folder that a wheel carries inside the package and a clone keeps beside it."""
    inside = PACKAGE / name
    return inside if inside.exists() else PACKAGE.parent / name
