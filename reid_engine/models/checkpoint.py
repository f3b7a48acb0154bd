"""The checkpoint file: one safetensors file with the card as metadata."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor

from reid_engine.errors import ReidError, invalid, require_known_format
from reid_engine.files import write_atomically
from reid_engine.models.card import FORMAT, Card
from reid_engine.models.weight_files import is_safetensors

_METADATA_KEY = "reid_lab"
_SECTIONS = ("weights", "cameras", "records")


@dataclass(frozen=True, eq=False)
class Checkpoint:
    card: Card
    weights: Mapping[str, Tensor]
    cameras: Mapping[str, Tensor] = field(default_factory=dict)
    """For each buffer that calibration changed, its values stacked by camera."""
    records: Mapping[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        tensors = {
            f"{section}/{name}": tensor.detach().cpu().contiguous().clone()
            for section in _SECTIONS
            for name, tensor in getattr(self, section).items()
        }
        write_atomically(path, save(tensors, {_METADATA_KEY: self.card.model_dump_json()}))


def read_card(path: Path) -> Card | None:
    """None for a file that ReID Lab did not write."""
    if not is_safetensors(path):
        return None
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_METADATA_KEY)
        if text is None:
            return None
        stored = json.loads(text)
        require_known_format(str(path), stored.get("format"), FORMAT)
        return Card.model_validate(stored)
    except ValidationError as error:
        raise invalid(f"The description inside {path}", error) from error
    except (SafetensorError, ValueError, AttributeError, RecursionError) as error:
        raise ReidError(f"{path} is cut short or damaged. Copy or download it again.") from error


def read_checkpoint(path: Path) -> Checkpoint | None:
    card = read_card(path)
    if card is None:
        return None
    sections: dict[str, dict[str, Tensor]] = {section: {} for section in _SECTIONS}
    # Read, not mapped: the file may be overwritten while the model is in use.
    for key, tensor in sorted(load(path.read_bytes()).items()):
        section, _, name = key.partition("/")
        if section not in sections:
            raise ReidError(f"{path} holds the unknown tensor {key}.")
        sections[section][name] = tensor
    count = len(card.calibration.cameras) if card.calibration else 0
    for name, stacked in sections["cameras"].items():
        if name not in sections["weights"] or stacked.shape != (count, *sections["weights"][name].shape):
            raise ReidError(f"The camera statistics for {name} in {path} do not fit its network.")
    return Checkpoint(card, **sections)
