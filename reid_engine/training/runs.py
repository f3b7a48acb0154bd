"""Starting and resuming a run, and leaving its folder truthful however it ends."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

import torch
from filelock import FileLock, Timeout
from lightning_fabric import Fabric

from reid_engine import progress, ranks
from reid_engine.errors import ReidError
from reid_engine.hardware import pick_device
from reid_engine.home import home
from reid_engine.models.catalog import load_model
from reid_engine.models.model import Model
from reid_engine.training.journal import Journal, logger
from reid_engine.training.launch import launch
from reid_engine.training.overrides import RecipeLike, load_recipe
from reid_engine.training.plan import Plan, make_plan
from reid_engine.training.recipe import Recipe, read_recipe
from reid_engine.training.run_folder import RunFolder
from reid_engine.training.stages import run_stages
from reid_engine.training.work_folder import Stopped


def train(recipe: RecipeLike, out: str | os.PathLike[str], **overrides: Any) -> Model:
    """Trains a recipe into a new run folder and returns the model. Keywords override the recipe's fields."""
    plan = make_plan(load_recipe(recipe, overrides))
    launched = launch(plan.recipe)
    ranks.on_leader(lambda: plan.create_run(out))
    return _carry_out(RunFolder(out), plan.recipe, launched, plan, queue=False)


def resume(folder: str | os.PathLike[str], queue: bool = False) -> Model:
    """Continues a run from its last saved state. With `queue`, it waits for other queued runs on its device."""
    run = RunFolder(folder)
    if not run.exists():
        raise ReidError(f"{run.path} holds no run: it has no recipe.toml.")
    recipe = read_recipe(run.recipe_file)
    if run.status().state == "finished" and run.model_file.exists():
        logger.info("This run has already finished.")
        return load_model(run.model_file)
    return _carry_out(run, recipe, launch(recipe), None, queue)


def _carry_out(run: RunFolder, recipe: Recipe, launched: tuple[Fabric, str], plan: Plan | None, queue: bool) -> Model:
    steps = recipe.total_steps
    with ExitStack() as stack:
        ranks.on_leader(lambda: stack.enter_context(_owning(run, recipe, queue)))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(_stopping_on_interrupt(run))
        journal = Journal(run, steps)
        stack.enter_context(progress.reporting_to(_also_to_status(journal)))
        plan = plan or make_plan(recipe)
        for note in plan.notes:
            journal.say(note, logging.WARNING)
        try:
            run_stages(*launched, plan, journal)
        except torch.OutOfMemoryError as error:
            raise ReidError(
                "The GPU ran out of memory. Start a run with lower --identities or --images, a smaller --height and "
                "--width, --last-stride 2, or a smaller --backbone; or free the GPU and resume this one."
            ) from error
        ranks.on_leader(lambda: run.update(state="finished", step=steps, seconds=journal.seconds, seconds_left=None))
    return Model(ranks.on_leader(lambda: load_model(run.model_file, "cpu").checkpoint), run.name, run.model_file)


def _also_to_status(journal: Journal) -> progress.Listener:
    outer = progress.current_listener() if ranks.rank() == 0 else None

    def listen(task: str, done: int, total: int) -> None:
        if task != "Training":
            journal.show(activity=task)
        if outer:
            outer(task, done, total)

    return listen


@contextmanager
def _owning(run: RunFolder, recipe: Recipe, queue: bool) -> Iterator[None]:
    with run.owned(), ExitStack() as stack:
        if queue and not _wait_for_device(run, recipe, stack):
            raise Stopped("Stopped while it was queued.")
        run.update(state="running", activity="Opening the data", reason="", seconds_left=None)
        yield


def _wait_for_device(run: RunFolder, recipe: Recipe, stack: ExitStack) -> bool:
    """False if the run was asked to stop first."""
    device = pick_device(recipe.device)
    home().mkdir(parents=True, exist_ok=True)
    lock = FileLock(home() / f"{device.type}-{device.index or 0}.lock")
    run.update(state="queued", activity="Waiting for the device", reason="")
    while not run.stop_file.exists():
        try:
            stack.enter_context(lock.acquire(timeout=0))
            return True
        except Timeout:
            time.sleep(0.5)
    return False


@contextmanager
def _stopping_on_interrupt(run: RunFolder) -> Iterator[None]:
    """The first Ctrl-C saves and stops after the step under way. A second one stops at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def ask_to_stop(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, previous)
        if ranks.rank() == 0:
            logger.warning("Stopping after this step. Press Ctrl-C again to stop without saving.")
            run.request_stop()

    previous = signal.signal(signal.SIGINT, ask_to_stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
