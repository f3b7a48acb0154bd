"""`reid model …`, `reid calibrate` and `reid export`."""

from cyclopts import App

from reid_engine.cli.output import (
    AsJson,
    DatasetName,
    Device,
    Expert,
    FreeOptions,
    ModelName,
    parse_options,
    print_json,
    print_table,
    say,
)


def show(model: ModelName, /, *, as_json: AsJson = False) -> None:
    """Show a model's card: its architecture, what it saw, and for an import what was assumed."""
    from reid_engine.models.catalog import load_model
    from reid_engine.models.description import describe

    facts = describe(load_model(model))
    print_json(facts) if as_json else print_table(next(iter(facts.items())), list(facts.items())[1:])


def add(path: str, /, *corrections: FreeOptions, name: str) -> None:
    """Remember a checkpoint under a name. Correct an import's assumptions with options such as --last-stride 1."""
    from reid_engine.models.catalog import add_model

    show(add_model(path, name, parse_options(corrections)).name)


def list_models(*, as_json: AsJson = False) -> None:
    """List the models that have names."""
    from reid_engine.models.catalog import model_names, model_paths

    paths = model_paths()
    places = {name: str(paths.get(name, "downloaded on first use")) for name in model_names()}
    print_json(places) if as_json else print_table(("name", "path"), places.items())


def forget(name: str, /) -> None:
    """Forget a model's name. Its file stays."""
    from reid_engine import registry

    registry.forget("model", name)


def calibrate(
    model: ModelName,
    dataset: DatasetName,
    /,
    *,
    out: str,
    pooled: bool = False,
    images: int = 512,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Fit a model's normalisation statistics to new cameras, from their training images without labels.

    Parameters
    ----------
    out
        A new .safetensors file.
    pooled
        One set of statistics for all cameras.
    images
        The most images for each set.
    """
    import reid_engine as reid

    opened = reid.open_dataset(dataset)
    calibrated = reid.calibrate(reid.load_model(model, device), opened, out, not pooled, images)
    if as_json:
        return print_json({"model": str(calibrated.path), "cameras": calibrated.cameras_for(opened)})
    say(f"Saved {calibrated.path}. On {opened.name} it uses {calibrated.describe_statistics(opened)}.")


def export(
    model: ModelName, /, *, out: str, expert: Expert = None, camera: str | None = None, as_json: AsJson = False
) -> None:
    """Write a model as ONNX with a dynamic batch, and check it against PyTorch.

    Parameters
    ----------
    out
        A new .onnx file.
    camera
        For a calibrated model, the camera whose statistics it holds. By default the pooled ones.
    """
    from reid_engine.models.catalog import load_model
    from reid_engine.models.export import export_onnx

    facts = export_onnx(load_model(model, "cpu").with_expert(expert), out, camera)
    print_json(facts) if as_json else print_table(next(iter(facts.items())), list(facts.items())[1:])


def register(cli: App) -> None:
    models = cli.command(App(name="model", help="Inspect checkpoints and give them names."))
    for command in (show, add, forget):
        models.command(command)
    models.command(list_models, name="list")
    cli.command(calibrate)
    cli.command(export)
