"""Similarities between embeddings, a block of queries at a time. Higher is always closer."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from reid_engine.errors import ReidError
from reid_engine.models.inference import Vectors

BLOCK_VALUES = 2**24
_TIE_SEED = 0
Indices = NDArray[np.int64]
Block = tuple[int, Vectors]
"""The number of a block's first query, and its similarities to the gallery."""


def tie_order(gallery_size: int) -> Indices:
    """The order in which equal matches are ranked. Galleries are sorted by person, so their own order would flatter."""
    return np.random.RandomState(_TIE_SEED).permutation(gallery_size)


def prepared(vectors: Vectors, metric: str, order: Indices | None = None) -> torch.Tensor:
    """A copy in the given order, of unit length for the cosine."""
    if metric not in ("cosine", "euclidean"):
        raise ReidError(f"'{metric}' is not a metric. Use cosine or euclidean.")
    copy = torch.from_numpy(np.array(vectors) if order is None else vectors[order])
    return copy.div_(copy.norm(dim=1, keepdim=True).clamp_(min=1e-30)) if metric == "cosine" else copy


def similarity_blocks(query: torch.Tensor, gallery: torch.Tensor, metric: str) -> Iterator[Block]:
    """Cosines, or negated squared distances, of prepared vectors. Each block overwrites the last."""
    rows = max(1, BLOCK_VALUES // max(1, len(gallery)))
    buffer = query.new_empty(min(rows, len(query)), len(gallery))
    lengths = squared_lengths(gallery) if metric == "euclidean" else None
    for start in range(0, len(query), rows):
        part = query[start : start + rows]
        block = buffer[: len(part)]
        if lengths is None:
            torch.mm(part, gallery.T, out=block)
        else:
            torch.addmm(-lengths, part, gallery.T, alpha=2, out=block).sub_(squared_lengths(part)[:, None])
        yield start, block.numpy()


def squared_lengths(vectors: torch.Tensor) -> torch.Tensor:
    return torch.cat([rows.square().sum(1) for rows in vectors.split(4096)])


def as_score(similarities: Vectors, metric: str) -> Vectors:
    """What users see: the cosine, or the negated Euclidean distance."""
    return similarities.clip(-1, 1) if metric == "cosine" else -np.sqrt((-similarities).clip(min=0))
