"""`reid app` and `reid report`."""

import sys
import threading
import tomllib
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from cyclopts import App

from reid_engine.cli.output import AsJson, print_json, say
from reid_engine.home import bundled


def _flags(settings: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flags(value, f"{prefix}{name}.")
        else:
            yield from (f"--{prefix}{name}={each}" for each in (value if isinstance(value, list) else [value]))


def app(*, port: int | None = None, headless: bool = False) -> None:
    """Start the app, reachable from this machine only.

    Parameters
    ----------
    port
        By default 8501, or the next free one.
    headless
        Do not open a browser.
    """
    from streamlit.web.cli import main

    # As flags, the settings hold from any folder and outrank the user's own Streamlit configuration.
    flags = list(_flags(tomllib.loads((bundled(".streamlit") / "config.toml").read_text(encoding="utf-8"))))
    flags += [f"--server.port={port}"] * (port is not None) + ["--server.headless=true"] * headless
    sys.argv = ["streamlit", "run", str(bundled("app") / "main.py"), *flags]
    threading.Thread(target=import_module, args=("torch",), daemon=True).start()  # while the browser opens
    main()


def report(*, out: str = "report.html", title: str = "ReID Lab findings", as_json: AsJson = False) -> None:
    """Write the notebook as one HTML file that works offline.

    Parameters
    ----------
    out
        A new file.
    """
    from reid_engine.notebook.report import write_report

    path, findings = write_report(out, title)
    print_json({"file": str(path), "findings": findings}) if as_json else say(f"Wrote {findings} findings to {path}")


def register(cli: App) -> None:
    cli.command(app)
    cli.command(report)
