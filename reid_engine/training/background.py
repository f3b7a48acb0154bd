"""Runs as detached processes, which outlive whatever started them."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from reid_engine.errors import ReidError
from reid_engine.training.plan import Plan
from reid_engine.training.run_folder import RunFolder, runs_folder
from reid_engine.training.work_folder import WorkFolder


def _spawn(arguments: Sequence[str], folder: Path) -> None:
    """Starts `reid …` in a session of its own. What it prints goes to output.txt in the folder."""
    with (folder / "output.txt").open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "reid_engine", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie


def slug(name: str) -> str:
    return re.sub(r"[^\w]+", "-", name).strip("-").lower()[:60] or "run"


def _unused_folder(parent: Path, name: str) -> Path:
    candidates = (parent / f"{slug(name)}-{number}" for number in count(1))
    return next(path for path in candidates if not path.exists())


def start(plan: Plan, name: str, with_baseline: bool = False) -> RunFolder:
    """Queues the run, and beside it the matched baseline as NAME-baseline."""
    run = plan.create_run(_unused_folder(runs_folder(), name))
    continue_in_background(run, is_new=True)
    if with_baseline and (baseline := plan.recipe.matched_baseline()):
        continue_in_background(replace(plan, recipe=baseline).create_run(f"{run.path}-baseline"), is_new=True)
    return run


def continue_in_background(folder: WorkFolder, is_new: bool = False) -> None:
    if not is_new and folder.status().active:
        raise ReidError(f"{folder.name} is already under way.")
    with folder.locked():
        folder.stop_file.unlink(missing_ok=True)
        folder.update(state="starting", reason="", activity="", seconds_left=None)
    _spawn(["resume", str(folder.path), "--queue"], folder.path)
