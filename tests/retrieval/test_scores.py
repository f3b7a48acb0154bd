import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_engine import ReidError, score_embeddings
from reid_engine.retrieval import similarity
from reid_engine.retrieval.index import GalleryIndex
from reid_engine.retrieval.ranking import label_pair, rank
from reid_engine.retrieval.similarity import tie_order
from tests.retrieval.reference import brute_force_scores


def on_a_line(gallery_ids, gallery_cameras):
    """One query of person 1 from camera 1, and a gallery in ranked order."""
    gallery = np.arange(1.0, len(gallery_ids) + 1)[:, None]
    return score_embeddings([[0.0]], gallery, [1], gallery_ids, [1], gallery_cameras, metric="euclidean")


def test_hits_at_ranks_one_and_three():
    scores = on_a_line([1, 2, 1, 3, 4], [2] * 5)
    assert (scores.mAP, scores.rank1, scores.rank10, scores.mINP) == pytest.approx((0.833333, 1, 1, 2 / 3))


def test_the_camera_rule_and_distractors():
    assert on_a_line([1, 1, 2, 1], [1, 2, 2, 2]).mAP == pytest.approx(0.833333)
    distracted = on_a_line([0, 1, 2, 1], [1, 2, 2, 2])
    assert (distracted.mAP, distracted.rank1, distracted.rank5) == (0.5, 0, 1)


def test_one_match_gives_the_reciprocal_rank():
    assert on_a_line([2, 3, 4, 1], [2] * 4).mAP == 1 / 4


def test_one_camera_is_scored_under_the_same_camera_protocol():
    scores = on_a_line([2, 1], [1, 1])
    assert (scores.mAP, scores.protocol.rule) == (0.5, "same-camera")


def test_queries_without_a_match_are_counted_and_none_at_all_is_an_error():
    scores = score_embeddings(np.eye(2), np.eye(2), ["ann", "bo"], ["ann", "cy"], ["a", "a"], ["b", "b"])
    assert (scores.queries_scored, scores.queries, scores.mAP) == (1, 2, 1)
    with pytest.raises(ReidError, match="No query"):
        on_a_line([1, 2], [1, 2])


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(2, 40), st.sampled_from(["cosine", "euclidean", "tied"]))
def test_scores_and_lists_equal_brute_force(monkeypatch, seed, queries, size, kind):
    monkeypatch.setattr(similarity, "BLOCK_VALUES", 100)
    monkeypatch.setattr(similarity, "TILE", 7)
    generator = np.random.default_rng(seed)
    vectors = (
        generator.integers(-1, 2, (queries + size, 2)) if kind == "tied" else generator.normal(size=(queries + size, 6))
    )
    query, gallery = np.split(vectors.astype(np.float32), [queries])
    ids, cameras = (np.split(generator.integers(n, size=queries + size), [queries]) for n in (4, 3))
    ids[1][0], cameras[1][0] = ids[0][0], cameras[0][0] + 1
    metric = "cosine" if kind == "cosine" else "euclidean"
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if kind == "cosine" else vectors
    distances = np.linalg.norm(unit[:queries, None] - unit[queries:], axis=2)
    precision, first, penalty = np.array(brute_force_scores(distances, *ids, *cameras, tie_order(size))).T
    scores = score_embeddings(query, gallery, *ids, *cameras, metric=metric)
    assert (scores.mAP, scores.mINP, scores.queries_scored) == pytest.approx(
        (precision.mean(), penalty.mean(), len(first))
    )
    assert (scores.rank1, scores.rank5, scores.rank10) == pytest.approx([(first <= k).mean() for k in (1, 5, 10)])
    expected = sorted(tie_order(size), key=lambda index: distances[0, index])[:10]
    unlabelled = label_pair(*[[[None] * queries, [None] * size]] * 3)
    assert rank(query, gallery, unlabelled, metric, top=10).top[0].tolist() == expected
    assert GalleryIndex(gallery, metric).search(query[0], 10)[0].tolist() == expected


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_identical_embeddings_score_at_chance(metric):
    vector, ids = np.random.default_rng(0).normal(size=67), np.repeat(np.arange(100), 10)
    query, gallery = np.tile(vector, (100, 1)), np.tile(vector, (1000, 1))
    scores = score_embeddings(query, gallery, np.arange(100), ids, np.zeros(100), np.ones(1000), metric)
    assert scores.rank1 <= 0.02
    assert scores.mAP == pytest.approx(0.0164, abs=0.004)  # (9 + 990 x H(1000) / 1000) / 999, for a random order


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"query": [[np.nan, 0]]}, "NaN"),
        ({"query": [[0, 0, 0]]}, "3 wide"),
        ({"gallery_ids": [1]}, "one value for each of the 2"),
        ({"query_cameras": [1]}, "both"),
        ({"metric": "manhattan"}, "not a metric"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    with pytest.raises(ReidError, match=message):
        score_embeddings(**{"query": [[1, 0]], "gallery": np.eye(2), "query_ids": [1], "gallery_ids": [1, 2]} | change)
