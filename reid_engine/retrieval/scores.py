"""mAP, CMC and mINP, each with the protocol that it was measured under."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from reid_engine.errors import ReidError
from reid_engine.models.card import Exposure
from reid_engine.models.inference import Vectors
from reid_engine.retrieval.ranking import Ranking, label_pair, rank

CMC_RANKS = 50
_EXPOSURES = {
    "labelled": "trained on this domain with labels",
    "unlabelled": "saw this domain without labels",
    "never": "never saw this domain",
    "unknown": "may or may not have seen this domain",
}


@dataclass(frozen=True)
class Protocol:
    metric: str
    cross_camera: bool
    reranked: bool
    dataset: str = "given embeddings"
    layout: str = ""
    split: str = ""
    trials: int = 1
    exposure: Exposure = "unknown"
    saw_test_images: bool = False
    statistics: str = ""
    precision: str = ""

    @property
    def rule(self) -> str:
        return "cross-camera" if self.cross_camera else "same-camera"

    @property
    def exposure_text(self) -> str:
        return _EXPOSURES[self.exposure] + (", these very test images included" if self.saw_test_images else "")

    def __str__(self) -> str:
        where = f"{self.dataset} ({self.layout}; {self.split})" if self.layout else self.dataset
        how = f"{self.rule} protocol, {self.metric} distance, {'re-ranked' if self.reranked else 'no re-ranking'}"
        used = f" and used {self.statistics}" if self.statistics else ""
        return f"{where}: {how}. The model {self.exposure_text}{used}."


@dataclass(frozen=True)
class Scores:
    """Fractions from 0 to 1. With several trials they are means, and the counts are those of one trial."""

    mAP: float
    mINP: float
    cmc: list[float] = field(repr=False)
    queries_scored: int
    queries: int
    protocol: Protocol = field(repr=False)
    rank1: float = field(init=False)
    rank5: float = field(init=False)
    rank10: float = field(init=False)

    def __post_init__(self) -> None:
        for within in (1, 5, 10):
            object.__setattr__(self, f"rank{within}", self.cmc[within - 1])

    @property
    def headline(self) -> dict[str, float]:
        return {"mAP": self.mAP, "Rank-1": self.rank1, "Rank-5": self.rank5, "Rank-10": self.rank10, "mINP": self.mINP}

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"protocol": asdict(self.protocol) | {"rule": self.protocol.rule}}


def summarise(rankings: Sequence[Ranking], protocol: Protocol) -> Scores:
    if not all(ranking.scored.any() for ranking in rankings):
        where = " from another camera" if protocol.cross_camera else ""
        raise ReidError(f"No query of {protocol.dataset} has a true match{where} in the gallery, so there is no score.")
    cmc = [(r.first_match[r.scored, None] <= np.arange(1, CMC_RANKS + 1)).mean(0) for r in rankings]
    return Scores(
        float(np.mean([np.nanmean(ranking.average_precision) for ranking in rankings])),
        float(np.mean([np.nanmean(ranking.inverse_negative_penalty) for ranking in rankings])),
        np.mean(cmc, 0).tolist(),
        int(rankings[0].scored.sum()),
        len(rankings[0].scored),
        protocol,
    )


def score_embeddings(
    query: ArrayLike,
    gallery: ArrayLike,
    query_ids: ArrayLike,
    gallery_ids: ArrayLike,
    query_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    metric: str = "cosine",
    rerank: bool = False,
) -> Scores:
    """Scores any model's embeddings. Every gallery row counts, so drop junk images first."""
    vectors = _matrix(query, "query"), _matrix(gallery, "gallery")
    if vectors[0].shape[1] != vectors[1].shape[1]:
        raise ReidError(f"The queries are {vectors[0].shape[1]} wide, but the gallery is {vectors[1].shape[1]} wide.")
    if (query_cameras is None) != (gallery_cameras is None):
        raise ReidError("Give cameras for both the queries and the gallery, or for neither.")
    sizes = len(vectors[0]), len(vectors[1])
    labels = label_pair(
        [_column(query_ids, sizes[0], "query_ids"), _column(gallery_ids, sizes[1], "gallery_ids")],
        [_column(query_cameras, sizes[0], "query_cameras"), _column(gallery_cameras, sizes[1], "gallery_cameras")],
        [[None] * size for size in sizes],
    )
    protocol = Protocol(metric, cross_camera=bool((labels[1].cameras >= 0).any()), reranked=rerank)
    return summarise([rank(*vectors, labels, metric, rerank)], protocol)


def _matrix(values: ArrayLike, name: str) -> Vectors:
    try:
        matrix = np.asarray(values.detach().float().cpu() if isinstance(values, torch.Tensor) else values, np.float32)
    except (ValueError, TypeError) as error:
        raise ReidError(f"The {name} embeddings are not an array of numbers: {error}.") from error
    if matrix.ndim != 2 or not matrix.size:
        raise ReidError(f"The {name} embeddings must have a row for each image, but their shape is {matrix.shape}.")
    if not (np.isfinite(matrix.min()) and np.isfinite(matrix.max())):
        raise ReidError(f"The {name} embeddings hold NaN or infinite values.")
    return matrix


def _column(values: ArrayLike | None, size: int, name: str) -> list[Hashable]:
    if values is None:
        return [None] * size
    column = np.asarray(values.cpu() if isinstance(values, torch.Tensor) else values)
    if column.shape != (size,):
        raise ReidError(
            f"{name} must have one value for each of the {size} embeddings, but its shape is {column.shape}."
        )
    return list(column.tolist())
