import numpy as np
import pytest

from benchmarks.inputs import query_and_gallery
from reid_engine.retrieval.index import GalleryIndex


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_a_large_gallery_finds_the_exact_neighbours_with_their_exact_scores(metric):
    queries, gallery = (part.vectors for part in query_and_gallery(50, 30_000, 96))
    gallery = gallery * np.linspace(1, 1.1, len(gallery), dtype=np.float32)[:, None]
    index, hits = GalleryIndex(gallery, metric, exact_up_to=1000), 0
    assert index.approximate
    lengths = np.linalg.norm(gallery, axis=1)
    for query in queries:
        exact = gallery @ query / lengths if metric == "cosine" else -np.linalg.norm(gallery - query, axis=1)
        rows, scores = index.search(query, 10)
        assert scores == pytest.approx(exact[rows], abs=1e-4)
        hits += np.isin(rows, np.argsort(-exact)[:10]).sum()
    assert hits >= 0.99 * 500


def test_a_gallery_stays_exact_when_it_is_small_or_no_shortlist_serves_it():
    noise = np.random.default_rng(0).normal(size=(8000, 2048)).astype(np.float32)
    assert not GalleryIndex(noise[:, :8], "cosine").approximate
    assert not GalleryIndex(noise, "cosine", exact_up_to=1000).approximate
