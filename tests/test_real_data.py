"""Published counts and scores. These run only where REID_REAL_DATA names the datasets."""

import os
from dataclasses import astuple

import pytest

import reid_engine as reid

# Images and identities: train, query, gallery, all.
COUNTS = {
    "market1501": [(12936, 751), (3368, 750), (15913, 750), (32217, 1501)],
    "viper": [(632, 316), (316, 316), (316, 316), (1264, 632)],
    "prid2011": [(200, 100), (100, 100), (649, 649), (385 + 749, 200 + 185 + 549)],
    "cuhk01": [(3884, 971)],
    "ward": [(4786, 70)],
}


def counts(path):
    report = reid.check_dataset(path, read_images=False)
    assert report.problems == []
    return [astuple(each)[:2] for each in (*report.splits.values(), report.total)]


@pytest.mark.parametrize("name", COUNTS)
def test_published_counts(real_data, name):
    assert counts(real_data / name)[-len(COUNTS[name]) :] == COUNTS[name]


def test_msmt17_lists(real_data, tmp_path):
    for path in (real_data / "lists/msmt17").iterdir():
        os.symlink(path, tmp_path / path.name)
    (tmp_path / "train").mkdir(), (tmp_path / "test").mkdir()
    assert counts(tmp_path)[:3] == [(32621, 1041), (11659, 3060), (82161, 3060)]


@pytest.mark.parametrize(("variant", "images"), [("", (7365, 1400, 5332)), (":labeled", (7368, 1400, 5328))])
def test_cuhk03_protocol_files(real_data, tmp_path, variant, images):
    for path in (real_data / "lists/cuhk03").iterdir():
        os.symlink(path, tmp_path / path.name)
    (tmp_path / "images_detected").mkdir(), (tmp_path / "images_labeled").mkdir()
    assert counts(f"{tmp_path}{variant}")[:3] == list(zip(images, (767, 700, 700), strict=True))


def test_osnet_gets_its_published_score(real_data):
    scores = reid.evaluate(real_data / "weights/osnet_x0_25_market1501.pth", real_data / "market1501")
    assert (scores.mAP, scores.rank1) == pytest.approx((0.750, 0.912), abs=0.002)
