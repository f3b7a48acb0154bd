import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import reid_engine as reid
from reid_engine.methods.base import Batch
from reid_engine.methods.pseudo_labels import centred_by_camera
from reid_engine.models.network import Features
from reid_engine.training.overrides import load_recipe


def test_the_losses_and_the_memory_by_hand(build):
    method = build("mefe-plus-cpu", temperature=1, memory_momentum=0.25, camera_weight=1)
    east, north = torch.eye(2)
    method.set_extra_state(
        {
            "view_of_image": torch.tensor([0]),
            "cluster_of_view": torch.tensor([0, 0, 1]),
            "clusters": torch.stack([east, north]),
            "views": torch.stack([east, north, -east]),
        }
    )
    losses = method.losses([Features(*[3 * north[None]] * 4)], Batch([], torch.tensor([0]), np.array([3])))
    assert losses["memory"].item() == pytest.approx(math.log(1 + math.e))
    assert losses["cross_camera"].item() == pytest.approx(math.log(2 + math.e) - 0.5)
    moved, memory = torch.tensor([1, 3]) / 10**0.5, method.get_extra_state()
    assert_close(memory["clusters"], torch.stack([moved, north]))
    assert_close(memory["views"], torch.stack([moved, north, -east]))


def test_a_batch_is_whole_clusters_of_the_target_and_each_view_has_one_camera(build, toy):
    method = build("mefe-plus-cpu", target=toy["target"])
    method.before_epoch(0, None)
    target, clusters = method.pools.target, method.get_extra_state()["cluster_of_view"].numpy()
    drawn = [method.draw(np.random.default_rng(seed)) for seed in range(30)]
    rows, views, _ = (np.concatenate(column) for column in zip(*drawn, strict=True))
    rows -= target.rows[0]
    assert rows.min() >= 0
    assert np.array_equal(clusters[views], method.pseudo_labels.labels[rows])
    assert len(set(zip(views, target.cameras[rows], strict=True))) == len(set(views)) > len(set(clusters))


def test_centring_removes_each_cameras_offset_but_spares_a_camera_with_few_images():
    people = np.tile(np.array([[1, 0], [-1, 0]], np.float32), (33, 1))
    cameras = np.repeat([1, 2, 3], [32, 32, 2])
    offsets = np.array([[0, 0], [0, 5], [0, -5], [0, 33]], np.float32)[cameras]
    centred = centred_by_camera(people + offsets, cameras)
    assert centred[:64] == pytest.approx(people[:64])
    assert centred[64:] == pytest.approx(np.array([[1, 32], [-1, 32]]))


def test_a_network_with_experts_is_refused():
    with pytest.raises(reid.ReidError, match="cluster_memory trains on one domain"):
        load_recipe("mefe-plus-cpu", {"experts": True})
