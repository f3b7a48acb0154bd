"""Keeping a run's folder up to date while it trains. Only rank 0 writes."""

import io
import logging
import time
from typing import Any

import torch

from reid_engine import progress, ranks
from reid_engine.errors import ReidError, require_known_format
from reid_engine.files import write_atomically
from reid_engine.training.run_folder import RunFolder
from reid_engine.training.work_folder import FORMAT

logger = logging.getLogger("reid_engine")
_STATUS_SECONDS = 1.0


class Journal:
    def __init__(self, run: RunFolder, steps: int) -> None:
        self.run, self._steps = run, steps
        self._leads = ranks.rank() == 0
        self._began = self._saved_at = time.monotonic()
        self._shown_at = self._earlier_seconds = 0.0
        self._first: tuple[int, float] | None = None

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._began

    def say(self, message: str, level: int = logging.INFO) -> None:
        if self._leads:
            logger.log(level, message)
            self.run.log(message)

    def add(self, row: dict[str, Any]) -> None:
        if self._leads:
            self.run.add_metrics(row | {"seconds": round(self.seconds, 1)})

    def advanced(self, activity: str, step: int, stage_steps_left: int, later_work: float) -> None:
        """`later_work` is the cost of the stages still to come, in steps of this one."""
        now = time.monotonic()
        first_step, first_time = self._first = self._first or (step, now)
        pace = (now - first_time) / (step - first_step) if step > first_step else None
        progress.report("Training", step, self._steps)
        self.show(activity=activity, step=step, seconds_left=pace and pace * (stage_steps_left + later_work))

    def new_stage(self) -> None:
        self._first = None

    def show(self, **changes: Any) -> None:
        if self._leads and time.monotonic() - self._shown_at > _STATUS_SECONDS:
            self._shown_at = time.monotonic()
            self.run.update(seconds=self.seconds, **changes)

    def due(self, save_seconds: float) -> tuple[bool, bool]:
        """Whether to save now, and whether to stop. All ranks get the same answer."""
        return ranks.on_leader(lambda: (time.monotonic() - self._saved_at >= save_seconds, self.run.stop_file.exists()))

    def save_state(self, state: dict[str, Any]) -> None:
        def save() -> None:
            kept = {"format": FORMAT, "seconds": self.seconds, "metrics_size": self.run.metrics_size(), **state}
            torch.save(kept, buffer := io.BytesIO())
            write_atomically(self.run.state_file, buffer.getvalue())

        ranks.on_leader(save)
        self._saved_at = time.monotonic()

    def load_state(self) -> dict[str, Any]:
        """Empty before the first save."""
        state = ranks.on_leader(self._read_state)
        self._earlier_seconds = state.get("seconds", 0.0)
        return state

    def _read_state(self) -> dict[str, Any]:
        path, state = self.run.state_file, {}
        if path.exists():
            try:
                state = torch.load(path, map_location="cpu", weights_only=True)
            except Exception as error:  # torch.load raises many kinds for a damaged file
                raise ReidError(f"{path} is damaged. Delete it to train this run again from its start.") from error
            require_known_format(str(path), state.get("format"), FORMAT)
        self.run.rewind_metrics(state.get("metrics_size", 0))
        return state
