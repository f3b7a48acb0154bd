import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

from reid_engine import score_embeddings
from reid_engine.retrieval import jaccard, similarity
from reid_engine.retrieval.clustering import cluster
from tests.retrieval.reference import brute_force_scores, dense_jaccard


def blobs(seed, count, size, spread):
    generator = np.random.default_rng(seed)
    labels = generator.permutation(np.repeat(np.arange(count), size))
    vectors = generator.normal(size=(count, 16))[labels] + spread * generator.normal(size=(len(labels), 16))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), labels


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    for module, name in ((similarity, "BLOCK_VALUES"), (jaccard, "BLOCK_VALUES"), (jaccard, "_PAIRS_AT_ONCE")):
        monkeypatch.setattr(module, name, 4000)
    for module in (similarity, jaccard):
        monkeypatch.setattr(module, "TILE", 17)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 9), st.integers(2, 30), st.integers(1, 6), st.booleans())
def test_sparse_distances_equal_the_dense_ones(seed, count, k1, k2, scaled):
    vectors, _ = blobs(seed, count, 7, 0.7)
    encoded, _ = jaccard.encode(torch.from_numpy(vectors), k1, k2, scaled)
    found = np.concatenate([block for _, block in jaccard.jaccard_blocks(encoded)])
    assert found == pytest.approx(dense_jaccard(vectors, k1, k2, scaled)[0], abs=1e-5)
    assert found == pytest.approx(found.T, abs=1e-6)
    assert (found.diagonal() == 0).all()
    assert 0 <= found.min() <= found.max() <= 1


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_reranked_scores_equal_the_dense_ones(metric):
    unit, ids = blobs(3, 20, 8, 0.9)
    vectors, cameras = unit * np.linspace(1, 1.5, 160, dtype=np.float32)[:, None], np.arange(160) % 3
    overlap, original = dense_jaccard(unit if metric == "cosine" else vectors, 20, 6, scaled=True)
    labels = ids[:40], ids[40:], cameras[:40], cameras[40:]
    expected = np.array(brute_force_scores((0.7 * overlap + 0.3 * original)[:40, 40:], *labels, range(120)))
    scores = score_embeddings(vectors[:40], vectors[40:], *labels, metric, rerank=True)
    assert (scores.mAP, scores.rank1) == pytest.approx((expected[:, 0].mean(), (expected[:, 1] == 1).mean()))
    assert scores.mAP != pytest.approx(score_embeddings(vectors[:40], vectors[40:], *labels, metric).mAP, abs=1e-3)


def test_separate_blobs_are_recovered_exactly():
    vectors, labels = blobs(0, 6, 30, 0.05)
    clusters = cluster(vectors)
    assert clusters.found == 6
    assert len(set(zip(clusters.labels, labels, strict=True))) == 6


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("eps", [0.3, 0.5, "rho"])
def test_clusters_equal_scikit_learns_on_dense_distances(seed, eps):
    vectors, _ = blobs(seed, 25, 6, 0.8)
    distances = dense_jaccard(vectors, 8, 2, scaled=False)[0].clip(0)
    clusters = cluster(vectors, 8, 2, eps)
    assert (
        clusters.labels.tolist()
        == DBSCAN(clusters.eps, min_samples=4, metric="precomputed").fit_predict(distances).tolist()
    )
    if eps == "rho":
        pairs = np.sort(distances[np.triu(distances > 1e-6, 1)])
        assert clusters.eps == pytest.approx(pairs[: round(0.0016 * len(pairs))].mean(), abs=1e-5)


@pytest.mark.parametrize("work", ["score", "rerank", "cluster"])
def test_no_square_matrix_is_ever_held(work, monkeypatch):
    vectors, ids = blobs(0, 300, 20, 0.2)
    for module in (similarity, jaccard):
        monkeypatch.setattr(module, "BLOCK_VALUES", 2**18)
        monkeypatch.setattr(module, "TILE", 512)
    monkeypatch.setattr(jaccard, "_PAIRS_AT_ONCE", 2**16)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        tracemalloc.start()
        if work == "cluster":
            cluster(vectors)
        else:
            score_embeddings(vectors[:3000], vectors[3000:], ids[:3000], ids[3000:], rerank=work == "rerank")
        numpy_peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    largest_tensor = max(event.self_cpu_memory_usage for event in profile.events())
    assert 0 < numpy_peak + largest_tensor < 3000 * 3000 * 4
