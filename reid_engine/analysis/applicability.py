"""Which analyses a model can have, and which other model to offer when it cannot."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from reid_engine.errors import ReidError
from reid_engine.models.card import Card
from reid_engine.models.catalog import model_paths
from reid_engine.models.checkpoint import read_card
from reid_engine.models.model import Model


class Need(NamedTuple):
    met_by: Callable[[Card], bool]
    lack: str

    def require(self, model: Model) -> None:
        if not self.met_by(model.card):
            raise ReidError(f"{model.name} {self.lack}.")

    def offer(self) -> str | None:
        """The name of a model that has it: one of the user's own if possible."""
        for name, path in sorted(model_paths().items(), key=lambda item: item[0].startswith("demo-")):
            with suppress(ReidError):
                if (card := read_card(path)) and self.met_by(card):
                    return name
        return None


GROUPS = Need(lambda card: "groups" in card.records, "was not trained with DMN, so it drew no groups")
HISTORY = Need(lambda card: "trace" in card.records, "was not trained in ReID Lab, so it has no record of training")
EXPERTS = Need(lambda card: card.spec.experts, "has no experts")
GRAPH = Need(lambda card: card.spec.gbr != "off", "has no graph module")
PSEUDO_LABELS = Need(lambda card: "pseudo_labels" in card.records, "was not adapted, so it has no pseudo-labels")
