"""Pseudo-labels: DBSCAN on sparse k-reciprocal Jaccard distances."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.sparse.csgraph import connected_components

from reid_engine.models.inference import Vectors
from reid_engine.retrieval.jaccard import encode, jaccard_blocks
from reid_engine.retrieval.similarity import Indices, prepared

RHO = 0.0016
_ROUNDING = 1e-5  # equal encodings are this far apart in float32


class Clusters(NamedTuple):
    labels: Indices
    """-1 for an outlier."""
    eps: float

    @property
    def found(self) -> int:
        return int(self.labels.max(initial=-1)) + 1


def cluster(
    vectors: Vectors,
    k1: int = 30,
    k2: int = 6,
    eps: float | Literal["rho"] = 0.6,
    min_samples: int = 4,
    scaled: bool = False,
) -> Clusters:
    """With `eps="rho"`, the radius is the mean of the smallest 0.16% of distances, as in MMT."""
    encoded, _ = encode(prepared(vectors, "cosine"), k1, k2, scaled)
    radius = _rho_radius(encoded) if eps == "rho" else eps
    within = csr_array(vstack([_sparse(block <= radius) for _, block in jaccard_blocks(encoded)]))
    return Clusters(_dbscan(within, min_samples), radius)


def _sparse(mask: np.typing.NDArray[np.bool_]) -> csr_array:
    places = np.flatnonzero(mask)
    return csr_array((np.ones(len(places), bool), np.divmod(places, mask.shape[1])), mask.shape)


def _dbscan(within: csr_array, min_samples: int) -> Indices:
    """scikit-learn's labels, from the graph of pairs within the radius, without its loop over every point."""
    core = np.flatnonzero(np.diff(within.indptr) >= min_samples)
    labels = np.full(within.shape[0], -1)
    if len(core):
        to_core = csr_array(within[:, core])
        count, core_labels = connected_components(to_core[core], directed=False)
        # A border point joins the earliest cluster that reaches it.
        reached = csr_array((count - core_labels[to_core.indices], to_core.indices, to_core.indptr), to_core.shape)
        earliest = reached.max(axis=1).toarray().ravel()
        labels = np.where(earliest > 0, count - earliest, -1).astype(np.int64)
    return labels


def _rho_radius(encoded: csr_array) -> float:
    size = encoded.shape[0]
    most = max(1, round(RHO * size * (size - 1) / 2))
    smallest, pairs, bound = np.empty(0, np.float32), 0, np.inf
    for start, block in jaccard_blocks(encoded):
        counted = np.triu(block > _ROUNDING, start + 1)
        pairs += int(np.count_nonzero(counted))
        smallest = np.concatenate([smallest, block[counted & (block < bound)]])
        if len(smallest) > most:
            smallest = np.partition(smallest, most - 1)[:most]
            bound = smallest[-1]
    return float(np.sort(smallest)[: max(1, round(RHO * pairs))].mean()) if pairs else 0.0
