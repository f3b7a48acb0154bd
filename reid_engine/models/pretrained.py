"""A new network, started from ImageNet weights or at random."""

from pathlib import Path

import torch
from torch import Tensor, nn

from reid_engine.errors import ReidError
from reid_engine.models.network import Network, build_backbone, fitted
from reid_engine.models.spec import Spec
from reid_engine.models.weight_files import read_weights
from reid_engine.nn import IBN, MIBN
from reid_engine.nn.instance_norms import start_from

HUB_WEIGHTS = {"resnet18": "timm/resnet18.tv_in1k", "resnet50": "timm/resnet50.tv_in1k"}


def download(backbone: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if backbone not in HUB_WEIGHTS:
        raise ReidError(f"There are no ImageNet weights for {backbone}. Set weights to a file, or to random.")
    repository = HUB_WEIGHTS[backbone]
    try:
        cached = try_to_load_from_cache(repository, "model.safetensors")
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub raises its own, its HTTP client's and the system's errors
        raise ReidError(
            f"The ImageNet weights could not be downloaded from huggingface.co/{repository} ({type(error).__name__}). "
            "Check the connection, or give a local copy with --weights FILE."
        ) from error


def new_network(spec: Spec, weights: str) -> tuple[Network, str]:
    """`weights` is imagenet, random or a file. Also returns a description of the start, for the record."""
    backbone = build_backbone(spec)
    if weights == "random":
        for layer in backbone.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        return Network(spec, backbone), "random weights"
    path = download(spec.backbone) if weights == "imagenet" else Path(weights).expanduser()
    state = {name: t for name, t in read_weights(path).items() if not name.startswith(("fc.", "classifier."))}
    start = HUB_WEIGHTS[spec.backbone] if weights == "imagenet" else path.name
    if _fill_instance_norms(backbone, state):
        start += ", with its batch normalisation split for the instance normalisation layers"
    backbone.load_state_dict(fitted(backbone, state, str(path)))
    return Network(spec, backbone), start


def _fill_instance_norms(backbone: nn.Module, state: dict[str, Tensor]) -> bool:
    """Rewrites the entries of BN or IBN layers for the IBN or MIBN layers in their place. True if any was BN."""
    from_plain = False
    for name, layer in backbone.named_modules():
        if not (isinstance(layer, IBN | MIBN) and name.endswith("bn1")):
            continue
        old = {key.removeprefix(f"{name}."): state.pop(key) for key in list(state) if key.startswith(f"{name}.")}
        try:
            from_plain |= "weight" in old
            start_from(layer, old if "weight" in old else _as_batch_norm(old))
        except (KeyError, RuntimeError) as error:
            raise ReidError(f"The starting weights do not fit the layer {name} of this backbone.") from error
        state.update(layer.state_dict(prefix=f"{name}."))
    return from_plain


def _as_batch_norm(ibn: dict[str, Tensor]) -> dict[str, Tensor]:
    half = ibn["IN.weight"]
    firsts = {"weight": half, "bias": ibn["IN.bias"], "running_mean": 0 * half, "running_var": torch.ones_like(half)}
    return {name: torch.cat([first, ibn[f"BN.{name}"]]) for name, first in firsts.items()}
