import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import save_file
from torch.testing import assert_close

from reid_engine import ReidError
from reid_engine.models import pretrained
from reid_engine.models.model import Model
from reid_engine.models.network import Network
from reid_engine.models.pretrained import new_network
from reid_engine.models.spec import Spec
from reid_engine.nn import DomainMixNorm, batch_domains, convert_to_dmn
from reid_engine.nn.instance_norms import InstanceNorm
from tests.support import assert_same_tensors, random_model, random_network, write_image

MEFE = {"norm": "mibn", "dsi": "domain", "experts": True, "gbr": "gat_gcn", "domains": 3}
CONFIGURATIONS = [
    {},
    {"backbone": "resnet18", "last_stride": 2, "height": 128, "width": 64, "pooling": "gem", "stem": "ceil_pool"},
    {"backbone": "resnet50", "norm": "ibn", "stem": "no_relu"},
    {"backbone": "osnet_x0_25", "norm": "ibn", "projection": 32, "neck": "bn_relu"},
    MEFE | {"width": 64},
    MEFE | {"norm": "ibn", "dsi": "domain_keep_affine", "gbr": "gcn_gcn", "edge": "constant"},
    MEFE | {"norm": "bn", "dsi": "off", "gbr": "off"},
    MEFE | {"dsi": "off", "experts": False},
]


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    return np.array([str(write_image(folder / f"{seed}.png", seed)) for seed in range(64)])


def relative_error(found, expected):
    return (np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()


@pytest.mark.parametrize("fields", CONFIGURATIONS, ids=lambda fields: "-".join(map(str, fields.values())))
def test_an_embedding_is_the_same_alone_and_in_any_batch(fields, crops, device):
    checkpoint, order = random_model(**fields).checkpoint, np.random.default_rng(0).permutation(64)
    before = {name: tensor.clone() for name, tensor in checkpoint.weights.items()}
    model = Model(checkpoint, "fast", device=str(device))
    together = model.embed(crops[order])[np.argsort(order)]
    assert relative_error(model.embed(crops[3:4]), together[3:4]) < 1e-5
    assert relative_error(model.embed(crops[:7]), together[:7]) < 1e-5
    assert_same_tensors(checkpoint.weights, before)

    # The network itself, unfolded and unpadded, with the other rows in other domains.
    network, pixels = model.network(), torch.from_numpy(model.pixels(crops)).permute(0, 3, 1, 2)
    served = model.expert_for(None) or 0

    def plain(count):
        with torch.no_grad(), batch_domains([served] + [0] * (count - 1)):
            return network(pixels[:count]).embedding[:1].numpy()

    assert max(relative_error(plain(count), plain(1)) for count in (7, 64)) < 1e-4
    assert relative_error(Model(checkpoint, "exact", None, "cpu", "fp32").embed(crops[:1]), plain(1)) < 1e-4
    assert_same_tensors(network.state_dict(), before)


def test_mixed_precision_stays_close(crops, device):
    model = random_model("bf16", str(device), width=64, **MEFE)
    assert relative_error(model.embed(crops), Model(model.checkpoint, "exact", None, "cpu", "fp32").embed(crops)) < 0.1


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_a_backbone_equals_torchvisions_on_its_weights(name, tmp_path):
    theirs, images = torchvision.models.get_model(name), torch.randn(4, 3, 64, 32)
    theirs(images)
    save_file(theirs.state_dict(), tmp_path / "imagenet.safetensors")
    network, start = new_network(Spec(backbone=name, last_stride=2), str(tmp_path / "imagenet.safetensors"))
    theirs.fc = torch.nn.Identity()
    assert_close(network.eval().backbone(images).mean((2, 3)), theirs.eval()(images))
    assert start == "imagenet.safetensors"


def test_ibn_and_mibn_start_from_plain_or_ibn_weights(tmp_path):
    plain, ibn = random_network().backbone, random_network(norm="ibn").backbone
    torch.save(plain.state_dict(), tmp_path / "plain.pth"), torch.save(ibn.state_dict(), tmp_path / "ibn.pth")
    network, start = new_network(Spec(backbone="tiny", **MEFE | {"dsi": "off"}), str(tmp_path / "plain.pth"))
    assert torch.equal(network.backbone.layer2[0].bn1[2].ibn.IN.weight, plain.layer2[0].bn1.weight[:32])
    assert torch.equal(network.backbone.layer2[0].bn1[2].bn.running_var, plain.layer2[0].bn1.running_var)
    assert "split" in start
    loaded, _ = new_network(Spec(backbone="tiny", norm="ibn"), str(tmp_path / "ibn.pth"))
    assert_close(loaded.backbone.eval()(images := torch.randn(2, 3, 64, 32)), ibn(images))


def test_a_failed_download_is_an_error(monkeypatch):
    def offline(*arguments):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(
        ReidError, match=f"could not be downloaded from huggingface.co/{pretrained.HUB_WEIGHTS['resnet18']}"
    ):
        new_network(Spec(backbone="resnet18"), "imagenet")


@pytest.mark.parametrize(("norm", "instance_norms"), [("bn", 0), ("ibn", 13)])
def test_resnet50_has_53_dmn_layers_and_a_neck(norm, instance_norms):
    network, pixels = Network(Spec(norm=norm)).eval(), torch.rand(1, 3, 256, 128) * 255
    before = network(pixels).embedding
    convert_to_dmn(network)

    def count(module, kind=DomainMixNorm):
        return sum(isinstance(layer, kind) for layer in module.modules())

    assert [count(network), *map(count, network.stages)] == [54, 10, 13, 19, 10]
    assert count(network, InstanceNorm) == instance_norms
    assert torch.equal(network(pixels).embedding, before)
    assert network.feature_maps(pixels).shape == (1, 2048, 16, 8)


def test_a_model_says_which_expert_serves_and_takes_another(toy, toy_mefe, crops):
    from reid_engine import open_dataset

    source, stranger = open_dataset(toy["sources"][1]), open_dataset(crops[0].rpartition("/")[0])
    assert toy_mefe.describe_statistics(source) == "the south expert"
    assert toy_mefe.describe_statistics(stranger) == "the west expert, as it has none for this dataset"
    assert np.array_equal(toy_mefe.embed(crops[:2], domain=source), toy_mefe.with_expert("south").embed(crops[:2]))
    assert not np.allclose(toy_mefe.embed(crops[:2], domain="south"), toy_mefe.embed(crops[:2]))
    with pytest.raises(ReidError, match="Did you mean 'south'"):
        toy_mefe.with_expert("suoth")
