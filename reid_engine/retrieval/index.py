"""Nearest-neighbour search. The only module that imports faiss."""

import os
import sys
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from reid_engine import progress
from reid_engine.models.inference import Vectors
from reid_engine.retrieval.similarity import Indices, as_score, prepared, tie_order

EXACT_UP_TO = 500_000
_CHUNK, _FIRST_ASKED = 2**14, 40
_PROBES, _PROBE_RECALL = 300, 0.997


@cache
def _faiss() -> ModuleType:
    # On macOS, faiss and torch each bring an OpenMP runtime, and crash when both run threads.
    if sys.platform == "darwin":
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    import faiss

    if sys.platform == "darwin":
        faiss.omp_set_num_threads(1)
    module: ModuleType = faiss
    return module


class GalleryIndex:
    """Search with ties in the same order as in the scores. It is exact for up to `exact_up_to` vectors.

    A larger gallery is scanned as 64-byte codes, and only a shortlist gets exact scores.
    """

    def __init__(self, vectors: Vectors, metric: str, exact_up_to: float = EXACT_UP_TO) -> None:
        faiss = _faiss()
        self._metric = metric
        self._order = tie_order(len(vectors))
        self._exact = (faiss.IndexFlatIP if metric == "cosine" else faiss.IndexFlatL2)(vectors.shape[1])
        ordered = prepared(vectors, metric, self._order).numpy()
        self._exact.add(ordered)
        self._quick = self._shortlisting(ordered) if len(vectors) > exact_up_to else None

    @property
    def approximate(self) -> bool:
        return self._quick is not None

    def _shortlisting(self, ordered: Vectors) -> Any:
        """With the shortest list that finds the gallery's own images' neighbours. None if no short one does."""
        faiss = _faiss()
        codes = faiss.index_factory(ordered.shape[1], "RR512,PQ128x4fs", self._exact.metric_type)
        codes.train(ordered[:_CHUNK])  # the tie order is a shuffle, so these are a fair sample
        for start in range(0, len(ordered), _CHUNK):
            codes.add(ordered[start : start + _CHUNK])
            progress.report("Indexing the gallery", codes.ntotal, len(ordered))
        quick, probes = faiss.IndexRefine(codes, self._exact), ordered[-_PROBES:]
        nearest = self._exact.search(probes, 11)[1]
        quick.k_factor = 8
        while quick.k_factor * _FIRST_ASKED <= len(ordered) / 20:
            found = quick.search(probes, _FIRST_ASKED)[1]
            if (nearest[:, 1:, None] == found[:, None]).any(2).mean() >= _PROBE_RECALL:
                return quick
            quick.k_factor *= 2
        return None

    def search(self, query: Vectors, top: int) -> tuple[Indices, Vectors]:
        """The best gallery rows for one vector, and their scores."""
        size, vector = len(self._order), prepared(query[None], self._metric).numpy()
        top = min(top, size)
        wanted = max(top, _FIRST_ASKED // 4)
        while True:
            # Ask for more until every match that ties with the last wanted one is among them.
            wanted = min(4 * wanted, size)
            index = self._quick if self._quick and wanted * self._quick.k_factor <= size / 20 else self._exact
            found, rows = (each[0] for each in index.search(vector, wanted))
            if wanted == size or found[-1] != found[top - 1]:
                break
        similarities = found if self._metric == "cosine" else -found
        best = np.lexsort((rows, -similarities))[:top]
        return self._order[rows[best]], as_score(similarities[best], self._metric)
