import numpy as np
import pytest
import torch

import reid_engine as reid
from tests.support import random_model, write_market


def test_each_camera_gets_the_statistics_of_its_own_images(tmp_path):
    model, dataset = random_model(), reid.open_dataset(write_market(tmp_path / "new"))
    reid.calibrate(model, dataset, tmp_path / "calibrated.safetensors")
    calibrated, network = reid.load_model(tmp_path / "calibrated.safetensors"), model.network()
    for camera in ("1", "2", None):
        paths = [record.path for record in dataset.train if camera in (None, record.camera)]
        pixels = torch.from_numpy(model.pixels(paths)).permute(0, 3, 1, 2)
        maps = network.backbone.conv1(pixels * network.pixel_scale + network.pixel_shift).detach()
        stem = calibrated.network(calibrated.statistics_for(dataset, [camera])[0]).backbone.bn1
        torch.testing.assert_close(stem.running_mean, maps.mean((0, 2, 3)), atol=1e-4, rtol=0)
    assert all(calibrated.checkpoint.weights[name].equal(weights) for name, weights in network.named_parameters())
    assert reid.evaluate(calibrated, dataset).protocol.exposure == "unlabelled"
    with pytest.raises(reid.ReidError, match="already exists"):
        reid.calibrate(model, dataset, calibrated.path)


def test_another_datasets_camera_one_never_matches(tmp_path):
    own, other = (reid.open_dataset(write_market(tmp_path / name, seed)) for seed, name in enumerate("ab"))
    model, image = reid.calibrate(random_model(), own), [own.query[0].path]
    pooled = model.embed(image)
    assert not np.allclose(model.embed(image, own, ["1"]), pooled)
    assert np.array_equal(model.embed(image, cameras=[1]), model.embed(image, own, ["1"]))
    assert np.array_equal(model.embed(image, other, ["1"]), pooled)
    assert np.array_equal(model.embed(image, own, ["9"]), pooled)


def test_a_model_with_experts_gains_one_and_keeps_the_others(toy_mefe, tmp_path):
    dataset = reid.open_dataset(write_market(tmp_path / "new", 9))
    model, image = reid.calibrate(toy_mefe, dataset), [dataset.query[0].path]
    assert model.describe_statistics(dataset) == "the new expert with statistics for each of 2 cameras"
    kept = {name: tensor for name, tensor in toy_mefe.checkpoint.weights.items() if "graph.running" not in name}
    assert all(model.checkpoint.weights[name].equal(tensor) for name, tensor in kept.items())
    assert np.array_equal(model.embed(image, "west", ["1"]), model.embed(image, "west"))
