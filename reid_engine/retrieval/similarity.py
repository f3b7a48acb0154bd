"""Similarities between embeddings, a block of queries at a time. Higher is always closer."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from reid_engine.errors import ReidError
from reid_engine.models.inference import Vectors

BLOCK_VALUES = 2**25
TILE = 1536
"""The side of one product. Its result is small enough for the allocator to use the same memory again."""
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


def similarities(rows: torch.Tensor, columns: torch.Tensor, metric: str) -> torch.Tensor:
    """Cosines, or negated squared distances, of prepared vectors."""
    if metric == "cosine":
        return _products(rows, columns)
    return _products(2 * rows, columns, -squared_lengths(columns)).sub_(squared_lengths(rows)[:, None])


def _products(rows: torch.Tensor, columns: torch.Tensor, offsets: torch.Tensor | None = None) -> torch.Tensor:
    # On AMD processors oneDNN takes half as long as PyTorch's default library.
    rows = rows.to_mkldnn() if torch.backends.mkldnn.is_available() else rows
    return torch.nn.functional.linear(rows, columns, offsets).to_dense()


def similarity_blocks(query: torch.Tensor, gallery: torch.Tensor, metric: str) -> Iterator[Block]:
    """Whole rows of `similarities`. Each block overwrites the last."""
    rows = max(1, min(TILE, BLOCK_VALUES // max(1, len(gallery))))
    buffer = query.new_empty(min(rows, len(query)), len(gallery))
    for start in range(0, len(query), rows):
        part = query[start : start + rows]
        for columns, tile in zip(gallery.split(TILE), buffer[: len(part)].split(TILE, 1), strict=True):
            tile.copy_(similarities(part, columns, metric))
        yield start, buffer[: len(part)].numpy()


def squared_lengths(vectors: torch.Tensor) -> torch.Tensor:
    return vectors.square().sum(1)


def as_score(similarities: Vectors, metric: str) -> Vectors:
    """What users see: the cosine, or the negated Euclidean distance."""
    return similarities.clip(-1, 1) if metric == "cosine" else -np.sqrt((-similarities).clip(min=0))
