import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

import reid_engine as reid
from reid_engine import analysis
from reid_engine.analysis import projection
from reid_engine.analysis.projection import aligned, place, project

DOMAINS, PEOPLE = np.repeat(np.arange(3), 200), np.repeat(np.arange(300), 2)


def embeddings(domain_gap, person_gap=1.0):
    generator = np.random.default_rng(0)
    people = person_gap * generator.normal(size=(300, 32))[PEOPLE]
    return (people + domain_gap * np.eye(32)[DOMAINS] + 0.01 * generator.normal(size=(600, 32))).astype(np.float32)


def test_separated_mixed_and_collapsed_embeddings():
    apart, mixed = (analysis.measure_mixing(embeddings(gap), DOMAINS, PEOPLE) for gap in (50, 0))
    collapsed = analysis.measure_mixing(np.ones((600, 32), np.float32), DOMAINS, PEOPLE)
    assert (apart.mixing, apart.separation, apart.mixing_chance) == (0, 1, pytest.approx(400 / 598))
    assert (mixed.mixing, mixed.separation) == (pytest.approx(400 / 598, abs=0.03), 1)
    assert collapsed.mixing == pytest.approx(400 / 598, abs=0.03)
    assert collapsed.separation == pytest.approx(collapsed.separation_chance, abs=0.005)


def test_mixing_leaves_out_a_persons_own_images():
    people = np.repeat(np.arange(4), 20)
    vectors = np.array([[1, 0], [-1, 0], [1, 0.1], [-1, 0.1]], np.float32)[people]
    assert analysis.measure_mixing(vectors, people // 2, people).mixing == 1


def test_pca_equals_scikit_learns_and_alignment_undoes_a_mirrored_turn():
    vectors = embeddings(20)
    expected = PCA(2).fit_transform(vectors)
    expected /= np.sqrt((expected**2).sum(1).mean())
    np.testing.assert_allclose(aligned(project(vectors, "PCA", "euclidean"), expected), expected, atol=1e-3)


@pytest.mark.parametrize("method", ["t-SNE", "UMAP"])
def test_two_fits_at_once_keep_neighbours_and_a_repeat_is_cached(method, monkeypatch):
    inputs = [embeddings(20)[::4], embeddings(15)[::4]]
    with ThreadPoolExecutor(2) as pool:
        maps = list(pool.map(lambda vectors: project(vectors, method), inputs))
    assert min(trustworthiness(vectors, points) for vectors, points in zip(inputs, maps, strict=True)) > 0.85
    monkeypatch.setattr(projection, "_tsne", None), monkeypatch.setattr(projection, "_umap", None)
    assert np.array_equal(project(inputs[0], method), maps[0])
    assert not project(np.ones((20, 4), np.float32), method).any()


@pytest.mark.parametrize("depth", ["Embedding", "Stage 2"])
def test_a_sampled_image_is_placed_on_its_own_point(toy, toy_mefe, depth):
    sample = analysis.balanced_sample(analysis.related_datasets([toy_mefe], toy["target"])[0], 24)
    drawn = analysis.feature_map(toy_mefe, sample, "PCA", depth)
    assert np.bincount(sample.domains).tolist() == [24] * 4
    assert drawn.statistics == [f"the {name} expert" for name in ("west", "north", "south", "east")]
    assert place(toy_mefe, drawn, sample.records[5].path) == pytest.approx(drawn.points[5], abs=0.02)


def test_the_trace_ends_at_the_saved_models_embeddings(toy, toy_mefe):
    record = toy_mefe.card.records["trace"]
    vectors = toy_mefe.embed([f"{toy['target']}/{path}" for path, _, _ in record["images"]])
    last = toy_mefe.checkpoint.records["trace"][-1].float().numpy()
    np.testing.assert_allclose(last, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), atol=2e-3)
    trace = analysis.training_trace(toy_mefe)
    assert (trace.epochs[0], trace.epochs[-1], trace.points.shape) == (0, 2, (7, 48, 2))


def test_a_moved_source_is_found_again_through_the_library(toy, tmp_path):
    source = shutil.copytree(toy["sources"][0], tmp_path / "before")
    model = reid.train("demo-baseline", tmp_path / "run", **toy | {"sources": [source]})
    source.rename(tmp_path / "after")
    assert analysis.related_datasets([model], toy["target"])[1] == ["before"]
    reid.add_dataset(tmp_path / "after", "renamed")
    assert analysis.related_datasets([model], toy["target"])[0][1].root == tmp_path / "after"
