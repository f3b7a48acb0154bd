"""Loading a model from a path or a name."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reid_engine import registry
from reid_engine.errors import ReidError, unknown_name
from reid_engine.files import digest, stamp
from reid_engine.home import bundled, home
from reid_engine.models import pretrained
from reid_engine.models.checkpoint import Checkpoint, read_checkpoint
from reid_engine.models.importers import import_checkpoint
from reid_engine.models.model import Model

IMAGENET = "imagenet-resnet50"
FINAL_MODEL = "model.safetensors"
_SUFFIXES = (".safetensors", ".pth", ".pt", ".ckpt", ".bin")
_TRAINED = (f"studies/*/runs/*/{FINAL_MODEL}", "runs/*/*.safetensors")
ModelLike = Model | str | os.PathLike[str]


def model_paths() -> dict[str, Path]:
    """Every model that has a name: bundled, dropped into a checkpoints folder, trained in the app, or added."""
    dropped = {
        path.stem if path.suffix in _SUFFIXES else path.name: path
        for folder in (home() / "checkpoints", bundled("checkpoints"))
        for path in sorted(folder.glob("[!.]*"))
        if path.is_file() and (path.suffix in _SUFFIXES or ".pth.tar" in path.name)
    }
    trained = {_name_in_run(path): path for pattern in _TRAINED for path in sorted(home().glob(pattern))}
    added = {name: Path(entry.path) for name, entry in registry.entries("model").items()}
    return trained | dropped | added


def _name_in_run(path: Path) -> str:
    return path.parent.name if path.name == FINAL_MODEL else f"{path.parent.name}-{path.stem}"


def model_names() -> list[str]:
    return [*sorted(model_paths(), key=lambda name: (not name.startswith("demo-"), name)), IMAGENET]


def model_revision(name: str) -> str:
    """Changes when the file behind a name, or its corrections, do."""
    path = model_paths().get(name, Path(name))
    return digest(name, str(path), stamp(path), registry.entries("model").get(name))


def load_model(
    reference: ModelLike, device: str = "auto", precision: str = "auto", corrections: Mapping[str, Any] | None = None
) -> Model:
    """Loads a checkpoint's path, a run folder or a name.

    `corrections` overrides what is assumed about another toolkit's checkpoint, such as `{"last_stride": 1}`.
    """
    if isinstance(reference, Model):
        return reference
    text = os.fspath(reference)
    if text == IMAGENET:
        return Model(_imagenet(corrections or {}), text, None, device, precision)
    named = model_paths()
    path = named.get(text) or Path(text).expanduser().absolute()
    path = path / FINAL_MODEL if os.path.isdir(path) else path
    if not os.path.isfile(path):
        if text in named or os.sep in text or text.endswith(_SUFFIXES):
            raise ReidError(f"There is no checkpoint file {path}.")
        raise unknown_name("checkpoint file or model named", text, model_names())
    entry = registry.entries("model").get(text)
    corrections = {**(entry.corrections if entry else {}), **(corrections or {})}
    checkpoint = read_checkpoint(path)
    if checkpoint and corrections:
        raise ReidError(f"{path} records its own architecture, so there is nothing to correct.")
    name = text if text in named else _name_in_run(path) if path.name == FINAL_MODEL else path.stem
    return Model(checkpoint or import_checkpoint(path, corrections), name, path, device, precision)


def _imagenet(corrections: Mapping[str, Any]) -> Checkpoint:
    imported = import_checkpoint(pretrained.download("resnet50"), corrections)
    known = {"method": "ImageNet only", "start": pretrained.HUB_WEIGHTS["resnet50"], "history_known": True}
    return Checkpoint(imported.card.model_copy(update=known), imported.weights)


def add_model(path: str | os.PathLike[str], name: str, corrections: Mapping[str, Any] | None = None) -> Model:
    """Remembers a checkpoint under a name, once it is known to load. The file stays where it is."""
    model = load_model(path, corrections=corrections)
    if model.path is None:
        raise ReidError(f"{model.name} is always there and needs no adding.")
    if model_paths().get(name.strip(), model.path) != model.path:
        raise ReidError(f"The model name '{name}' is taken. Choose another, or forget that one first.")
    model.name = registry.remember(
        "model", name, registry.Entry(path=str(model.path), corrections=dict(corrections or {}))
    )
    return model
