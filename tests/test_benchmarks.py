"""The harness and its checks, on inputs too small to say anything about speed."""

import sys
from functools import partial
from types import ModuleType

import numpy as np
import pytest

from benchmarks import harness, ours, peers, rows


def test_the_sparse_and_the_dense_pseudo_labels_agree():
    mine, theirs = (side.pseudo_labels(1700, 64).run() for side in (ours, peers))
    assert mine.max() > 10
    assert rows.same_clusters(mine, theirs)[0]
    assert not rows.same_clusters(mine, np.roll(theirs, 1))[0]


def test_each_side_gives_its_own_result_and_memory(monkeypatch):
    # Workers import the main module, and AppTest leaves the app in its place.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    row = harness.Row(
        "", [partial(ours.score, 1500, size, 8, False) for size in (210, 20_000)], rows.same_scores, False
    )
    small, large = harness.measure(row, 1)
    assert small.result == pytest.approx(ours.score(1500, 210, 8, False).run())
    assert large.added_bytes > 1500 * 20_000 * 4 > small.added_bytes
    assert not rows.same_scores(small.result, large.result)[0]
