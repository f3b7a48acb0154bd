"""`reid train`, `reid resume` and `reid recipe`."""

from typing import Any

from cyclopts import App

from reid_engine.cli.output import AsJson, FreeOptions, parse_options, print_json, print_table, say


def _finished(folder: str, as_json: bool) -> None:
    from reid_engine import ranks
    from reid_engine.training.run_folder import RunFolder

    run = RunFolder(folder)
    if ranks.rank() == 0:
        scores = [row["values"] for row in run.metrics() if row["kind"] == "scores"]
        summary = {"model": str(run.model_file), "scores": scores[-1] if scores else None}
        print_json(summary) if as_json else say(f"Saved {run.model_file}")


def train(
    recipe: str,
    /,
    *overrides: FreeOptions,
    out: str,
    source: list[str] | None = None,
    target: str | None = None,
    start_from: list[str] | None = None,
    as_json: AsJson = False,
) -> None:
    """Train a recipe. Any of its fields is an option too: --steps 500, --seed 1, --adapt.lr 1e-4.

    Parameters
    ----------
    recipe
        A TOML file, or a name that `reid recipe` lists.
    out
        A new folder for the run.
    source
        A labelled dataset. Repeat it for each.
    target
        The dataset to score on, and in adaptation to learn from without labels.
    start_from
        A finished first stage to adapt from. Give two for two different students.
    """
    from reid_engine.training import runs

    given: dict[str, Any] = {"sources": source, "target": target, "start_from": start_from}
    runs.train(recipe, out, **parse_options(overrides) | {name: value for name, value in given.items() if value is not None})
    _finished(out, as_json)


def resume(folder: str, /, *, queue: bool = False, as_json: AsJson = False) -> None:
    """Continue a run from its last saved state.

    Parameters
    ----------
    queue
        Wait until no other queued run is using the device.
    """
    from reid_engine.training import runs

    runs.resume(folder, queue)
    _finished(folder, as_json)


def recipe(name: str | None = None, /) -> None:
    """List the recipes, or print one with every field, to read or to start your own from."""
    from reid_engine.training.recipe import read_recipe, recipe_names

    if name:
        return say(read_recipe(name).to_toml())
    print_table(("recipe", "description"), [(each, read_recipe(each).description) for each in recipe_names()])


def register(cli: App) -> None:
    for command in (train, resume, recipe):
        cli.command(command)
