"""Nearest-neighbour search. The only module that imports faiss."""

import os
import sys
from functools import cache
from types import ModuleType

import numpy as np

from reid_engine.models.inference import Vectors
from reid_engine.retrieval.similarity import Indices, as_score, prepared, tie_order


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
    """Exact search, with ties in the same order as in the scores."""

    def __init__(self, vectors: Vectors, metric: str) -> None:
        faiss = _faiss()
        self._metric = metric
        self._order = tie_order(len(vectors))
        self._index = (faiss.IndexFlatIP if metric == "cosine" else faiss.IndexFlatL2)(vectors.shape[1])
        self._index.add(prepared(vectors, metric, self._order).numpy())

    def search(self, query: Vectors, top: int) -> tuple[Indices, Vectors]:
        """The best gallery rows for one vector, and their scores."""
        size = len(self._order)
        top = wanted = min(top, size)
        while True:
            # Ask for more until every match that ties with the last wanted one is among them.
            wanted = min(4 * wanted, size)
            found, rows = (each[0] for each in self._index.search(prepared(query[None], self._metric).numpy(), wanted))
            if wanted == size or found[-1] != found[top - 1]:
                break
        similarities = found if self._metric == "cosine" else -found
        best = np.lexsort((rows, -similarities))[:top]
        return self._order[rows[best]], as_score(similarities[best], self._metric)
