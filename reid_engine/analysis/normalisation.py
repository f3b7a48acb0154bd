"""What a model's normalisation layers have stored, and how each domain's own statistics differ from it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from reid_engine import progress
from reid_engine.analysis.applicability import EXPERTS, HISTORY
from reid_engine.analysis.layers import layers_of_kind, require_layer, watch_inputs
from reid_engine.analysis.samples import Sample
from reid_engine.data.records import Dataset
from reid_engine.models.inference import Vectors
from reid_engine.models.model import Model
from reid_engine.models.network import Network
from reid_engine.nn import DomainStyle
from reid_engine.training.recording import recorded_channels


class Moments(NamedTuple):
    """By channel, along the last axis."""

    mean: Vectors
    variance: Vectors


def _running(layer: _BatchNorm) -> Moments:
    assert layer.running_mean is not None
    assert layer.running_var is not None
    return Moments(layer.running_mean.numpy().copy(), layer.running_var.numpy().copy())


def _view(model: Model) -> Network:
    """Shares the model's tensors, so it is only ever read."""
    return Network.from_state(model.spec, model.checkpoint.weights)


@dataclass(frozen=True)
class DomainStatistics:
    model: str
    domains: list[str]
    running: dict[str, Moments]
    """By layer: what is stored for the first dataset."""
    observed: dict[str, Moments]
    """By layer: domains x channels of what reaches it."""

    def gaps(self) -> dict[str, Vectors]:
        """By layer, how far each domain lies from the mean of all: in mean and deviation together, in deviations."""
        found = {}
        for title, (mean, variance) in self.observed.items():
            deviation = np.sqrt(variance)
            squared = (mean - mean.mean(0)) ** 2 + (deviation - deviation.mean(0)) ** 2
            found[title] = np.sqrt((squared / (variance.mean(0) + 1e-5)).mean(1))
        return found


def domain_statistics(model: Model, sample: Sample) -> DomainStatistics:
    sums: dict[str, Tensor] = {}
    counts: dict[str, Tensor] = defaultdict(lambda: torch.zeros(len(sample.datasets), 1))

    def add(domain: int, title: str, values: Tensor) -> None:
        rows = values.movedim(1, -1).flatten(0, -2)
        mean = rows.mean(0)
        variance = (rows - mean).square_().mean(0)
        totals = sums.setdefault(title, torch.zeros(2, len(sample.datasets), rows.shape[1], dtype=torch.double))
        totals[:, domain] += len(values) * torch.stack([mean.double(), variance + mean.double() ** 2]).cpu()
        counts[title][domain] += len(values)
        progress.report(f"Measuring the layers of {model.name}", domain, len(sample.datasets))

    watch_inputs(model, sample, add)
    observed = {}
    for title, totals in sums.items():
        mean, square = totals / counts[title]
        observed[title] = Moments(mean.float().numpy(), (square - mean**2).clamp(min=0).float().numpy())
    layers = layers_of_kind(_view(model), model.expert_for(sample.datasets[0]), _BatchNorm)
    running = {title: _running(layer) for title, (_, layer) in layers.items()}
    return DomainStatistics(model.name, [dataset.name for dataset in sample.datasets], running, observed)


@dataclass(frozen=True)
class StatisticsHistory:
    model: str
    steps: list[int]
    channels: list[int]
    moments: Moments
    """Snapshots x channels."""


def statistics_history(model: Model, layer: str, dataset: Dataset | None = None) -> StatisticsHistory:
    """The running statistics of up to 32 channels through the last stage of training."""
    HISTORY.require(model)
    require_layer(model, layer)
    record = model.card.records["statistics"]
    preferred = [model.expert_for(dataset), *range(model.spec.domains)]  # calibration adds experts that never trained
    candidates = (layers_of_kind(_view(model), expert, _BatchNorm)[layer] for expert in preferred)
    name, norm = next(each for each in candidates if each[0] in record["layers"])
    channels, columns = np.unique(recorded_channels(norm.num_features).numpy(), return_index=True)
    values = model.checkpoint.records["statistics"][:, record["layers"].index(name)].numpy()[..., columns]
    return StatisticsHistory(model.name, record["steps"], channels.tolist(), Moments(values[:, 0], values[:, 1]))


@dataclass(frozen=True)
class ExpertStatistics:
    model: str
    experts: list[str]
    running: Moments
    """Experts x channels."""
    style: Moments | None
    """DSI's style, where the layer has one."""


def expert_statistics(model: Model, layer: str) -> ExpertStatistics:
    EXPERTS.require(model)
    require_layer(model, layer)
    network, experts = _view(model), range(model.spec.domains)
    running = [_running(layers_of_kind(network, expert, _BatchNorm)[layer][1]) for expert in experts]
    styles = [each[1] for expert in experts if (each := layers_of_kind(network, expert, DomainStyle).get(layer))]
    style = [(each.running_mean.numpy(), each.running_deviation.numpy() ** 2) for each in styles]
    return ExpertStatistics(
        model.name, model.experts, Moments(*np.stack(running, 1)), Moments(*np.stack(style, 1)) if style else None
    )
