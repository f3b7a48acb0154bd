import os
import shutil

import numpy as np
import pytest

import reid_engine as reid
from reid_engine import cache
from reid_engine.models.model import Model
from reid_engine.retrieval.embeddings import embed_records
from reid_engine.retrieval.evaluation import rank_dataset
from tests.support import random_model, write_image, write_images, write_market


@pytest.fixture
def decoded(monkeypatch):
    """Every path that a model decodes."""
    paths, original = [], Model.pixels
    monkeypatch.setattr(Model, "pixels", lambda model, images: paths.extend(images) or original(model, images))
    return paths


def gallery_vectors(model, root):
    dataset = reid.open_dataset(root)
    return embed_records(model, dataset, dataset.gallery)


def test_only_new_and_replaced_images_are_embedded(tmp_path, decoded):
    model, root = random_model(), write_images(tmp_path, ["a.bmp", "b.bmp", "c.bmp"])
    first, before = gallery_vectors(model, root), (root / "b.bmp").stat()
    write_image(root / "b.bmp", seed=7), write_image(root / "d.bmp", seed=8)
    os.utime(root / "b.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    decoded.clear()
    second = gallery_vectors(model, root)
    assert [os.path.basename(path) for path in decoded] == ["b.bmp", "d.bmp"]
    assert np.array_equal(second, model.embed(sorted(root.iterdir())))
    assert not np.allclose(first[1], second[1])


def test_a_checkpoint_replaced_under_its_name_is_embedded_anew(tmp_path):
    root, path, found = write_images(tmp_path / "crops", ["a.png"]), tmp_path / "model.safetensors", []
    for _ in range(2):
        random_model().checkpoint.save(path)
        found.append(gallery_vectors(reid.load_model(path), root))
    assert not np.allclose(*found)


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b"", lambda b: b[:900] + b"\xff" * 8 + b[908:]])
def test_a_damaged_entry_is_recomputed(tmp_path, damage):
    model, root = random_model(), write_images(tmp_path, ["a.png", "b.png"])
    expected = gallery_vectors(model, root)
    (entry,) = cache.cache_folder().glob("*/*.npz")
    entry.write_bytes(damage(entry.read_bytes()))
    assert np.array_equal(gallery_vectors(model, root), expected)


def test_the_cache_keeps_to_its_limit_and_an_unwritable_one_costs_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("REID_CACHE_GB", "25e-6")
    for key in "abcd":
        cache.cached("maps", key, lambda: {"values": np.zeros(1250)})
    assert sorted(path.stem for path in cache.cache_folder().glob("*/*")) == ["c", "d"]
    cache.clear_cache()
    assert cache.cache_size() == 0
    cache.cache_folder().write_text("a file in the way")
    assert gallery_vectors(random_model(), write_images(tmp_path, ["a.png"])).shape == (1, 160)


def test_an_unreadable_image_stops_the_score_by_name(tmp_path):
    (write_market(tmp_path) / "bounding_box_test/0009_c1s1_9.jpg").touch()
    with pytest.raises(reid.ReidError, match="0009_c1s1_9"):
        reid.evaluate(random_model(), tmp_path)


def test_search_gives_the_lists_that_are_scored(tmp_path):
    model, dataset = random_model(), reid.open_dataset(write_market(tmp_path))
    (ranking,) = rank_dataset(model, dataset, top=10).rankings
    for query, rows, scores in zip(dataset.query, ranking.top, ranking.top_scores, strict=True):
        matches = reid.search(model, dataset, query.path)
        assert [match.path for match in matches] == [dataset.gallery[row].path for row in rows]
        assert [match.score for match in matches] == pytest.approx(scores, abs=1e-5)
        assert (query.person, query.camera) not in [(match.person, match.camera) for match in matches]


def test_a_gallery_of_five_gives_five_results(tmp_path):
    root = write_images(tmp_path / "crops", [f"{name}.png" for name in "abcde"])
    matches = reid.search(random_model(), root, shutil.copy(root / "c.png", tmp_path))
    assert [match.correct for match in matches] == [None] * 5
    assert (matches[0].path, matches[0].score) == (str(root / "c.png"), pytest.approx(1))
    with pytest.raises(reid.ReidError, match="cannot be scored"):
        reid.evaluate(random_model(), root)


def test_without_cameras_the_querys_own_image_is_still_left_out(tmp_path):
    write_image(tmp_path / "q.png", 1), write_image(tmp_path / "twin.png", 1), write_image(tmp_path / "far.png", 2)
    rows = "path,person_id,split\nq.png,ann,query\nq.png,ann,gallery\ntwin.png,bo,gallery\nfar.png,ann,gallery"
    (tmp_path / "list.csv").write_text(rows)
    scores = reid.evaluate(random_model(), tmp_path / "list.csv")
    assert (scores.mAP, scores.protocol.rule) == (0.5, "same-camera")


def test_a_score_says_whether_the_model_saw_the_domain(toy, toy_mixnorm, toy_mefe, tmp_path):
    def exposure(model, dataset):
        protocol = reid.evaluate(model, dataset).protocol
        return protocol.exposure, protocol.saw_test_images

    grown = write_images(shutil.copytree(toy["sources"][0], tmp_path / "grown"), ["query/0009_c1s1_9.png"])
    assert exposure(toy_mixnorm, toy["target"]) == ("never", False)
    assert exposure(toy_mixnorm, grown) == ("labelled", False)
    assert exposure(toy_mixnorm, f"{toy['sources'][0]}:validation") == ("labelled", True)
    assert exposure(toy_mefe, toy["target"]) == ("unlabelled", False)
