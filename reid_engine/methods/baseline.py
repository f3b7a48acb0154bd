"""Supervised training on the sources: cross-entropy and batch-hard triplet.

On a network with experts and a graph, this is the first stage of MEFE/GBR.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from torch.nn.functional import cross_entropy

from reid_engine.data.sampling import IdentitySampler, Rows
from reid_engine.methods.base import Batch, Heads, Losses, Method, Settings
from reid_engine.methods.pools import Pools
from reid_engine.models.network import Features, Network
from reid_engine.nn.losses import hard_triplet, mine_hardest, triplet_gaps


class BaselineSettings(Settings):
    sampling: Literal["uniform", "random"] = "uniform"
    """As many people from each source, or the same total from all sources merged."""
    triplet: Literal["hinge", "softplus"] = "hinge"
    """The form of the triplet loss."""
    margin: float = Field(0.3, ge=0)
    """The hinge's margin."""

    def title(self, has_experts: bool) -> str:
        return "MEFE, source only" if has_experts else "Baseline"


class Baseline(Method):
    settings_type: ClassVar[type[Settings]] = BaselineSettings
    settings: BaselineSettings

    def __init__(self, settings: BaselineSettings, pools: Pools, networks: Sequence[Network]) -> None:
        super().__init__(settings, pools, networks)
        self.heads = Heads(networks[-1], pools.identities)
        self._labels = np.concatenate([pool.labels for pool in pools.sources])
        self._domains = np.repeat(np.arange(len(pools.sources)), [len(pool.rows) for pool in pools.sources])
        self._samplers = [IdentitySampler(pool.rows, pool.labels) for pool in pools.sources]
        if settings.sampling == "random":
            self._samplers = [IdentitySampler(np.arange(len(self._labels)), self._labels)]

    @property
    def result(self) -> Network:
        return self.heads.network

    def draw(self, generator: np.random.Generator) -> tuple[Rows, Rows, Rows]:
        identities = self.settings.identities * len(self.pools.sources) // len(self._samplers)
        rows = np.concatenate([sampler.draw(generator, identities, self.settings.images) for sampler in self._samplers])
        rows = rows[np.argsort(self._domains[rows], kind="stable")]
        return rows, self._labels[rows], self._domains[rows]

    def run(self, batch: Batch) -> list[Features]:
        return [self.heads(batch.views[0])]

    def losses(self, outputs: list[Features], batch: Batch) -> Losses:
        (features,), settings = outputs, self.settings
        named_logits = zip(("cross_entropy", "cross_entropy_graph"), self.heads.logits(features), strict=False)
        losses = {
            name: cross_entropy(logits, batch.labels, label_smoothing=settings.label_smoothing)
            for name, logits in named_logits
        }
        gaps = triplet_gaps(features.pooled, mine_hardest(features.pooled, batch.labels))
        return losses | {"triplet": hard_triplet(gaps, settings.margin if settings.triplet == "hinge" else None)}
