"""A network's normalisation layers, under names that people can read and that two models share."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from reid_engine.analysis.samples import Sample
from reid_engine.errors import unknown_name
from reid_engine.models.model import Model
from reid_engine.models.network import Network
from reid_engine.nn import DomainExperts, batch_domains

Layer = TypeVar("Layer", bound=nn.Module)
_ENDS = {
    "backbone.bn1": "Stem",
    "backbone.conv1": "Stem",
    "backbone.conv5": "Last convolution",
    "neck": "Neck",
    "fused_neck": "Graph neck",
}
_BATCH = 16


def layer_title(name: str) -> str:
    if match := re.match(r"backbone\.layer(\d)\.(\d+)\.(?:bn(\d)|downsample)", name):
        return f"Stage {match[1]}, block {int(match[2]) + 1}, " + (f"norm {match[3]}" if match[3] else "shortcut")
    if match := re.match(r"backbone\.conv([234])\.(\d)\.(.*)\.bn$", name):
        part = re.sub(r"conv2([a-d])\.?(\d?)", lambda m: f"stream {m[1]}{int(m[2] or 0) + 1}", match[3])
        part = {"conv1": "input", "conv3": "output", "downsample": "shortcut", "0": "transition"}.get(part, part)
        return f"Stage {int(match[1]) - 1}, block {int(match[2]) + 1}, {part}"
    return next((title for start, title in _ENDS.items() if name.startswith(start)), name)


def layers_of_kind(network: Network, expert: int | None, kind: type[Layer]) -> dict[str, tuple[str, Layer]]:
    """By title, the tensor-name prefix and the layer of one expert. Of an MIBN, its full-width branch stands."""
    others = tuple(
        f"{name}.{index}."
        for name, layer in network.named_modules()
        if isinstance(layer, DomainExperts)
        for index in range(len(layer))
        if index != expert
    )
    found = ((name, layer) for name, layer in network.named_modules() if not f"{name}.".startswith(others))
    return {layer_title(name): (name, layer) for name, layer in found if isinstance(layer, kind)}


def layer_titles(model: Model) -> list[str]:
    return list(layers_of_kind(Network.from_state(model.spec, model.checkpoint.weights), 0, _BatchNorm))


def require_layer(model: Model, title: str) -> None:
    if title not in (titles := layer_titles(model)):
        raise unknown_name(f"layer of {model.name} named", title, titles)


@torch.no_grad()
def watch_inputs(model: Model, sample: Sample, observe: Callable[[int, str, Tensor], None]) -> None:
    """Calls `observe(domain, title, input)` at each normalisation layer, on a private copy in evaluation mode."""
    network = model.network().to(model.device).to(memory_format=torch.channels_last)

    def hand_over(domain: int, title: str, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        observe(domain, title, inputs[0])

    for domain, (dataset, records) in enumerate(sample):
        expert = model.expert_for(dataset)
        hooks = [
            layer.register_forward_pre_hook(partial(hand_over, domain, title))
            for title, (_, layer) in layers_of_kind(network, expert, _BatchNorm).items()
        ]
        for pixels in torch.from_numpy(model.pixels([record.path for record in records])).split(_BATCH):
            with batch_domains([expert or 0] * len(pixels)):
                network(pixels.to(model.device).permute(0, 3, 1, 2))
        for hook in hooks:
            hook.remove()
