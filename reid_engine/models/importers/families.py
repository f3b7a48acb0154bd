"""Each toolkit's tensor names, and the settings of its usual configuration, which weights do not record."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from reid_engine.errors import ReidError
from reid_engine.models.network import IMAGENET_DEVIATION, IMAGENET_MEAN
from reid_engine.models.spec import Spec
from reid_engine.nn import osnet

State = dict[str, Tensor]
_CLASSIFIER = r"classifier\..*"


@dataclass
class Found:
    family: str
    weights: State
    assumed: dict[str, Any]
    detected: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _renamed(state: State, dropped: str, *rules: tuple[str, str]) -> State:
    """Applies the first rule that fits each name. Other names stay, so that loading reports them."""

    def new_name(name: str) -> str:
        return next((re.sub(f"^{old}", new, name, count=1) for old, new in rules if re.match(old, name)), name)

    return {new_name(name): tensor for name, tensor in state.items() if not re.fullmatch(dropped, name)}


def _has(state: State, pattern: str) -> bool:
    return any(re.match(pattern, name) for name in state)


def torchreid(state: State) -> Found | None:
    is_osnet = _has(state, r"conv2\.0\.conv2a\.")
    if not (is_osnet or (_has(state, r"layer1\.0\.conv1\.") and "fc.weight" not in state)):
        return None
    weights = _renamed(state, _CLASSIFIER, (r"fc\.0\.", "projection."), (r"fc\.1\.", "neck."), ("", "backbone."))
    projected = "projection.weight" in weights
    assumed = {"last_stride": 1 if projected else 2, "resize": "bilinear", "metric": "euclidean"}
    return Found("Torchreid", weights, assumed, {"neck": "bn_relu" if projected else "none"})


def imagenet_classifier(state: State) -> Found | None:
    if not _has(state, r"layer1\.0\.conv1\."):
        return None
    weights = _renamed(state, r"fc\..*", ("", "backbone."))
    return Found("ImageNet", weights, {"last_stride": 2, "resize": "bilinear"}, {"neck": "none"})


def fastreid(state: State) -> Found | None:
    if not (_has(state, r"backbone\.") and _has(state, r"heads\.")):
        return None
    for name, expected in (("pixel_mean", IMAGENET_MEAN), ("pixel_std", IMAGENET_DEVIATION)):
        if name in state and not torch.allclose(state[name].flatten().float(), 255 * torch.tensor(expected), atol=0.1):
            raise ReidError(f"This FastReID checkpoint has its own {name}, and only ImageNet's is supported.")
    projected = _has(state, r"heads\.bottleneck\.1\.")
    weights = _renamed(
        state,
        r"heads\.(classifier\.)?(weight|bias)|pixel_(mean|std)",
        (r"heads\.bottleneck\.0\.", "projection." if projected else "neck."),
        (r"heads\.(bottleneck\.1|bnneck)\.", "neck."),
        (r"heads\.pool_layer\.p$", "pool.power"),
    )
    if "pool.power" in weights:
        return Found("FastReID", weights, {"stem": "ceil_pool", "height": 384}, {"pooling": "gem"})
    return Found("FastReID", weights, {"stem": "ceil_pool"})


def mmt_or_spcl(state: State) -> Found | None:
    if not _has(state, r"base\.[0-9]\."):
        return None
    notes = ["the target domain's normalisation layers"] if _has(state, r".*\.BN_T\.") else []
    state = {name.replace(".BN_T.", "."): tensor for name, tensor in state.items() if ".BN_S." not in name}
    # The layers are numbered in order, so a stem without its ReLU shifts the stages down by one.
    first = 3 if _has(state, r"base\.3\.") else 4
    stages = [(rf"base\.{first + stage}\.", f"backbone.layer{stage + 1}.") for stage in range(4)]
    ends = [(r"base\.0\.", "backbone.conv1."), (r"base\.1\.", "backbone.bn1."), (r"feat_bn\.", "neck.")]
    weights = _renamed(state, _CLASSIFIER, *stages, *ends, (r"feat\.", "projection."))
    return Found("MMT or SpCL", weights, {}, {"stem": "no_relu" if first == 3 else "standard"}, notes)


def strong_baseline(state: State) -> Found | None:
    if not _has(state, r"base\.layer1\."):
        return None
    weights = _renamed(state, rf"{_CLASSIFIER}|base\.fc\..*", (r"base\.", "backbone."), (r"bottleneck\.", "neck."))
    stem = "standard" if _has(state, r".*\.IN\.") else "no_relu"
    # Only its variant without a neck has a classifier with a bias, so otherwise a missing neck is damage.
    neck = "none" if "classifier.bias" in state else "bn"
    return Found("reid-strong-baseline", weights, {"stem": stem, "resize": "bilinear"}, {"neck": neck})


ALL: list[Callable[[State], Found | None]] = [fastreid, mmt_or_spcl, strong_baseline, torchreid, imagenet_classifier]


def detect_structure(weights: State, path: Path) -> dict[str, Any]:
    """What the renamed tensors show for certain."""
    if _has(weights, r"backbone\.layer[0-9]\.[0-9]+\.IN\."):
        raise ReidError(f"{path} is an IBN-b network. Only IBN-a is supported.")
    if _has(weights, r"backbone\.layer3\.6\."):
        raise ReidError(f"{path} is a ResNet deeper than ResNet-50, which ReID Lab cannot run.")
    backbone = "resnet50" if _has(weights, r"backbone\.layer1\.0\.conv3\.") else "resnet18"
    if _has(weights, r"backbone\.conv2\.0\.conv2a\."):
        stem = len(weights.get("backbone.conv1.conv.weight", ()))
        backbone = next((name for name, widths in osnet.WIDTHS.items() if widths[0] == stem), "osnet_x1_0")
    projection = weights.get("projection.weight")
    return {
        "backbone": backbone,
        "norm": "ibn" if _has(weights, r".*\.IN\.") else "bn",
        "projection": None if projection is None else len(projection),
    }


def fill_defaults(weights: State, spec: Spec) -> State:
    """Adds the tensors that a toolkit leaves implicit: a projection's zero bias, and GeM's usual power."""
    weights = dict(weights)
    if spec.projection:
        weights["projection.weight"] = weights["projection.weight"].flatten(1)
        weights.setdefault("projection.bias", torch.zeros(spec.projection))
    power = weights.pop("pool.power", torch.tensor(3.0))
    if spec.pooling == "gem":
        weights["pool.power"] = power.reshape(1)
    return weights
