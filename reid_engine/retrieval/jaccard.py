"""k-reciprocal Jaccard distances (Zhong et al., CVPR 2017), for re-ranking and for clustering.

Each image is encoded as a sparse vector of weights on its reciprocal neighbours. No N x N matrix is built.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array

from reid_engine import progress
from reid_engine.models.inference import Vectors
from reid_engine.retrieval.similarity import BLOCK_VALUES, TILE, Block, Indices, similarities, similarity_blocks

RERANK_K1, RERANK_K2, RERANK_ORIGINAL_SHARE = 20, 6, 0.3
_PAIRS_AT_ONCE = 2**19


class Neighbours(NamedTuple):
    rows: Indices
    """Each row's nearest rows, itself first."""
    squared_distances: Vectors
    farthest: Vectors
    """Each row's largest squared distance to any."""


def nearest_rows(vectors: torch.Tensor, count: int) -> Neighbours:
    best = torch.full((len(vectors), count), -torch.inf)
    nearest, worst = torch.zeros(best.shape, dtype=torch.int64), torch.zeros(len(vectors))

    def offer(tile: torch.Tensor, first_row: int, first_column: int) -> None:
        rows = slice(first_row, first_row + len(tile))
        worst[rows] = worst[rows].minimum(tile.amin(1))
        if first_row == first_column:
            tile.fill_diagonal_(torch.inf)
        values, columns = tile.topk(min(count, tile.shape[1]))
        best[rows], kept = torch.cat([best[rows], values], 1).topk(count)
        nearest[rows] = torch.cat([nearest[rows], first_column + columns], 1).gather(1, kept)

    # The distances are symmetric, so a tile above the diagonal serves its mirror image too.
    corners = list(combinations_with_replacement(range(0, len(vectors), TILE), 2))
    for done, (row, column) in enumerate(corners, 1):
        tile = similarities(vectors[row : row + TILE], vectors[column : column + TILE], "euclidean")
        offer(tile, row, column)
        if row != column:
            offer(tile.T.contiguous(), column, row)
        progress.report("Finding neighbours", done, len(corners))
    return Neighbours(nearest.numpy(), (-best).clamp(min=0).numpy(), (-worst).clamp(min=1e-12).numpy())


def neighbour_graph(nearest: Indices) -> csr_array:
    size, count = nearest.shape
    starts = np.arange(0, nearest.size + 1, count, dtype=np.int32)
    return csr_array((np.ones(nearest.size, np.float32), nearest.astype(np.int32).ravel(), starts), (size, size))


def _reciprocal(nearest: Indices) -> csr_array:
    graph = neighbour_graph(nearest)
    return csr_array(graph.multiply(graph.T))


def _entry_rows(matrix: csr_array) -> Indices:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _pair_distances(vectors: torch.Tensor, first: Indices, second: Indices) -> Vectors:
    step = max(1, 2**18 // vectors.shape[1])  # small enough to stay in cache
    # All in place: a small result allocated between large temporaries stops the allocator from using them again.
    distances, buffers = torch.empty(len(first)), vectors.new_empty(2, step, vectors.shape[1])
    for *pair, out in zip(*(torch.as_tensor(each).split(step) for each in (first, second, distances)), strict=True):
        a, b = (torch.index_select(vectors, 0, rows, out=buffers[side, : len(rows)]) for side, rows in enumerate(pair))
        torch.sum(a.sub_(b).square_(), 1, out=out)
    return distances.numpy()


def encode(vectors: torch.Tensor, k1: int, k2: int, scaled: bool) -> tuple[csr_array, Vectors]:
    """Rows that sum to 1, and each row's largest squared distance.

    `scaled` is the re-ranking paper's form: k1 neighbours besides the image, with distances divided by the
    row's largest. Otherwise it is SpCL's form for clustering: k1 counting the image, and plain distances.
    """
    reach, half = k1 + scaled, round(k1 / 2) + 1
    nearest, _, farthest = nearest_rows(vectors, min(max(reach, half, k2), len(vectors)))
    reciprocal, close = _reciprocal(nearest[:, :reach]), _reciprocal(nearest[:, :half])
    # A neighbour brings its own close neighbours along if over two thirds of them are neighbours already.
    shared = csr_array((reciprocal @ close.T).multiply(reciprocal))
    shared.data = (3 * shared.data > 2 * np.diff(close.indptr)[shared.indices]).astype(np.float32)
    shared.eliminate_zeros()
    weights = csr_array(reciprocal + shared @ close)
    rows = _entry_rows(weights)
    distances = _pair_distances(vectors, rows, weights.indices.astype(np.int64))
    weights.data = np.exp(-distances / (farthest[rows] if scaled else 1))
    weights.data /= weights.sum(1)[rows]
    expansion = nearest[:, :k2]
    averaged = csr_array(neighbour_graph(expansion) @ weights)
    averaged.data /= expansion.shape[1]
    return averaged, farthest


def jaccard_rows(rows: csr_array, by_neighbour: csr_array) -> Vectors:
    """Dense distances from some encoded rows to the images that are the columns of `by_neighbour`."""
    overlap = np.empty((rows.shape[0], by_neighbour.shape[1]), np.float32)
    pairs = int(np.diff(by_neighbour.indptr)[rows.indices].sum())
    step = max(1, rows.shape[0] * _PAIRS_AT_ONCE // max(1, pairs))

    def fill(start: int) -> None:
        some = rows[start : start + step]
        others = by_neighbour[some.indices]
        smaller = np.minimum(others.data, np.repeat(some.data, np.diff(others.indptr)))
        shared = overlap[start : start + step]
        # Making it dense adds up the entries that fall on the same pair of images.
        csr_array((smaller, others.indices, others.indptr[some.indptr]), shared.shape).toarray(out=shared)
        np.divide(shared, 2 - shared, out=shared)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        list(pool.map(fill, range(0, rows.shape[0], step)))
    return np.subtract(1, overlap, out=overlap).clip(0, 1, out=overlap)


def jaccard_blocks(encoded: csr_array) -> Iterator[Block]:
    """The distances between all encoded images, a block of rows at a time."""
    by_neighbour = csr_array(encoded.T)
    step = max(1, BLOCK_VALUES // 8 // encoded.shape[0])
    for start in range(0, encoded.shape[0], step):
        block = jaccard_rows(encoded[start : start + step], by_neighbour)
        np.fill_diagonal(block[:, start:], 0)
        yield start, block


def reranked_blocks(query: torch.Tensor, gallery: torch.Tensor, metric: str) -> Iterator[Block]:
    """One minus the re-ranked distance, for prepared vectors, in the shape of `similarity_blocks`."""
    encoded, farthest = encode(torch.cat([query, gallery]), RERANK_K1, RERANK_K2, scaled=True)
    by_neighbour = csr_array(encoded[len(query) :].T)
    for start, block in similarity_blocks(query, gallery, "euclidean"):
        rows = slice(start, start + len(block))
        block *= RERANK_ORIGINAL_SHARE / farthest[rows, None]
        block -= (1 - RERANK_ORIGINAL_SHARE) * jaccard_rows(encoded[rows], by_neighbour)
        block += 1
        yield start, block
