"""Carrying a study out, one run after another, skipping what is finished."""

import os
from collections.abc import Sequence
from typing import Any

from reid_engine.errors import ReidError
from reid_engine.retrieval.evaluation import evaluate
from reid_engine.studies.definition import Size, read_study
from reid_engine.studies.folder import StudyFolder, studies_folder
from reid_engine.studies.grid import Cell, lay_out
from reid_engine.training.journal import logger
from reid_engine.training.recipe import validated
from reid_engine.training.runs import resume
from reid_engine.training.work_folder import Stopped


def prepare_study(
    study: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    size: Size = "cpu",
    datasets: Sequence[str] = (),
    sources: Sequence[str] = (),
    targets: Sequence[str] = (),
    seeds: Sequence[int] = (),
    **overrides: Any,
) -> StudyFolder:
    definition = read_study(study)
    grid = lay_out(definition, size, datasets, sources, targets, seeds, overrides)
    if any(cell.recipe["devices"] > 1 for cell in grid.cells):
        raise ReidError("A study trains each run on one device. Start a study for each GPU, with --device cuda:N.")
    folder = StudyFolder(out or studies_folder() / f"{definition.name}-{size}")
    folder.create(grid)
    return folder


def run_study(study: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, **options: Any) -> StudyFolder:
    """Trains and scores a study's grid. The options are those of `reid study`."""
    return continue_study(prepare_study(study, out, **options))


def continue_study(folder: StudyFolder, queue: bool = False) -> StudyFolder:
    cells = folder.grid().cells
    with folder.owned():
        for done, cell in enumerate(cells):
            if folder.stop_file.exists():
                raise Stopped(f"Stopped. Continue with: reid resume {folder.path}")
            folder.update(state="running", step=done, activity=f"{cell.arm}, seed {cell.seed}", reason="")
            if any(dataset not in folder.scores(cell) for dataset in cell.scored_on.values()):
                logger.info(f"Run {done + 1} of {len(cells)}: {cell.arm}, seed {cell.seed}.")
                _train_and_score(folder, cell, queue)
            folder.write_tables()
        folder.update(state="finished", step=len(cells), activity="")
    return folder


def _train_and_score(folder: StudyFolder, cell: Cell, queue: bool) -> None:
    run, recipe = folder.run(cell), validated(cell.recipe)
    if not run.exists():
        run.create(recipe.to_toml(), recipe.title, recipe.total_steps)
    try:
        model = resume(run.path, queue)
    except Stopped:
        raise Stopped(f"Stopped. Continue with: reid resume {folder.path}") from None
    for dataset in cell.scored_on.values():
        folder.add_scores(cell, dataset, evaluate(model, dataset).headline)
