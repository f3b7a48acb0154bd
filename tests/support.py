"""Small datasets and models for tests."""

import numpy as np
import torch
from PIL import Image

from reid_engine.models.card import Card, Domain
from reid_engine.models.checkpoint import Checkpoint
from reid_engine.models.model import Model
from reid_engine.models.pretrained import new_network
from reid_engine.models.spec import Spec
from reid_engine.nn import batch_domains

QUICK = {"steps": 6, "epoch_steps": 3, "height": 32, "width": 16, "identities": 2, "images": 2, "padding": 2}


def write_image(path, seed=0, size=(16, 32)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8)).save(path)
    return path


def write_images(root, names):
    for seed, name in enumerate(names):
        write_image(root / name, seed)
    return root


def write_market(root, seed=0, train=8, test=5, cameras=2, shots=3, cast=0):
    """Each person is a pattern of coloured blocks, under a little noise. `cast` sets how much the cameras differ."""
    generator = np.random.default_rng(seed)
    for person in range(1, train + test + 1):
        pattern = np.kron(generator.integers(20, 236, (4, 2, 3)), np.ones((8, 8, 1)))
        for camera in range(1, cameras + 1):
            for shot in range(shots):
                split = "bounding_box_train" if person <= train else "bounding_box_test" if shot else "query"
                path = root / split / f"{person:04}_c{camera}s1_{shot:06}_00.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                seen = pattern + cast * np.eye(3)[camera % 3] + generator.integers(-9, 10, pattern.shape)
                Image.fromarray(seen.clip(0, 255).astype(np.uint8)).save(path)
    return root


def random_network(**fields):
    """Every tensor is moved off its start, where a zero or a one would hide a mistake."""
    network, _ = new_network(Spec(**{"backbone": "tiny", "height": 64, "width": 32} | fields), "random")
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(
                0.1 * torch.randn_like(parameter) * (1 if parameter.dim() == 1 else parameter[0].numel() ** -0.5)
            )
        labels = np.repeat(np.arange(max(1, network.spec.domains)), 4)
        with batch_domains(labels):
            for _ in range(12):
                network(torch.rand(len(labels), 3, *network.spec.size) * 255)
    return network.eval()


def random_model(precision="fp32", device="cpu", **fields):
    network = random_network(**fields)
    seen = [
        Domain(
            name=f"d{i}", reference="", fingerprint=f"f{i}", exposure="labelled", split="train", images=1, identities=i
        )
        for i in range(network.spec.domains)
    ]
    checkpoint = Checkpoint(Card(spec=network.spec, method="Random", seen=seen), network.state_dict())
    return Model(checkpoint, "random", None, device, precision)


def assert_same_tensors(first, second):
    assert first.keys() == second.keys()
    assert [name for name in first if not torch.equal(first[name], second[name])] == []
