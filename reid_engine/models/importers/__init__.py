"""Opening other toolkits' checkpoints: recognise the family, rename the tensors, state the assumptions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from reid_engine.errors import ReidError, examples, invalid
from reid_engine.models.card import Card
from reid_engine.models.checkpoint import Checkpoint
from reid_engine.models.importers import families
from reid_engine.models.spec import Spec
from reid_engine.models.weight_files import read_weights

CORRECTABLE = ("last_stride", "stem", "pooling", "height", "width", "resize", "metric")
_UNSUPPORTED = {
    "NL_": "non-local blocks (FastReID's AGW and SBS)",
    ".se.": "squeeze-and-excitation blocks",
    "b1_head": "MGN's branches",
    "conv1.0.weight": "a deep stem",
    "conv2.0.conv2.0.layers": "OSNet-AIN's blocks",
}


def import_checkpoint(path: Path, corrections: Mapping[str, Any]) -> Checkpoint:
    if unknown := [name for name in corrections if name not in CORRECTABLE]:
        raise ReidError(f"'{unknown[0]}' cannot be corrected. These can: {', '.join(CORRECTABLE)}.")
    state = read_weights(path)
    for marker, part in _UNSUPPORTED.items():
        if any(marker in name for name in state):
            raise ReidError(f"{path} has {part}, which ReID Lab cannot run.")
    found = next(filter(None, (recognise(state) for recognise in families.ALL)), None)
    if found is None:
        raise ReidError(
            f"{path} is not a ResNet, IBN-a or OSNet checkpoint of Torchreid, FastReID, MMT, SpCL or "
            f"reid-strong-baseline. Its tensors are named {examples(state)}."
        )
    detected = families.detect_structure(found.weights, path)
    try:
        spec = Spec.model_validate({**detected, **found.assumed, **found.detected, **corrections})
    except ValidationError as error:
        raise invalid("The correction", error) from error
    weights = families.fill_defaults(found.weights, spec)
    card = Card(
        spec=spec,
        method=f"{found.family} import",
        history_known=False,
        detected=[f"{found.family} tensor names", spec.title, *found.notes],
        assumed=[name for name in CORRECTABLE if name not in corrections and name not in found.detected],
    )
    return Checkpoint(card, weights)
