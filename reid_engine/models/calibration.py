"""Re-estimating normalisation statistics on unlabelled images. No weight is trained."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reid_engine import progress
from reid_engine.data.catalog import DatasetLike, open_dataset
from reid_engine.data.records import Dataset, Record, cameras
from reid_engine.errors import ReidError
from reid_engine.files import content_digest, new_file
from reid_engine.hardware import DTYPES
from reid_engine.models.card import Calibration, Domain
from reid_engine.models.catalog import ModelLike, load_model
from reid_engine.models.checkpoint import Checkpoint
from reid_engine.models.model import Model
from reid_engine.models.network import Network
from reid_engine.nn import batch_domains

BATCH = 64
MIN_IMAGES = 16


@torch.no_grad()
def estimate_statistics(network: Network, batches: Iterable[Tensor], domain: int | None, precision: str) -> None:
    """Replaces the running values that serve `domain` with their plain mean over the batches."""
    layers: list[Any] = [layer for layer in network.modules() if hasattr(layer, "momentum")]
    momenta, was_training = [layer.momentum for layer in layers], network.training
    network.train()
    for count, pixels in enumerate(batches, 1):
        for layer in layers:
            layer.momentum = 1 / count
        mixed = torch.autocast(pixels.device.type, DTYPES[precision], enabled=precision != "fp32")
        with batch_domains([domain or 0] * len(pixels)), mixed:
            network(pixels)
    for layer, momentum in zip(layers, momenta, strict=True):
        layer.momentum = momentum
    network.train(was_training)


def in_content_order(records: Sequence[Record]) -> list[Record]:
    """A shuffle that cannot depend on labels, as an order by file name would."""
    return sorted(records, key=lambda record: content_digest(record.path))


def even_batches(count: int) -> list[np.typing.NDArray[np.int64]]:
    return np.array_split(np.arange(count), -(-count // BATCH))


def unlabelled_images(dataset: Dataset) -> tuple[Sequence[Record], str]:
    """The training images, or the gallery of a dataset that has none, with the split's name."""
    return (dataset.train, "train") if dataset.train else (dataset.gallery, "gallery")


def calibrate(
    model: ModelLike, dataset: DatasetLike, out: str | Path | None = None, per_camera: bool = True, images: int = 512
) -> Model:
    """A new model with statistics from up to `images` images of the dataset, and as many of each camera.

    A camera with fewer than 16 images, like an unknown one, uses the pooled statistics.
    """
    model, dataset = load_model(model), open_dataset(dataset)
    path = None if out is None else new_file(out)
    records, split = unlabelled_images(dataset)
    if min(len(records), images) < MIN_IMAGES:
        raise ReidError(f"Calibration needs at least {MIN_IMAGES} images, and has {min(len(records), images)}.")
    records = in_content_order(records)
    network = model.network().to(model.device).to(memory_format=torch.channels_last)
    seen, expert = _add_to_history(model, network, dataset, Domain.of(dataset, records, "unlabelled", split))

    def estimated(sample: Sequence[Record]) -> dict[str, Tensor]:
        estimate_statistics(network, _batches(model, sample[:images]), expert, model.precision)
        return {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}

    pooled = estimated(records)
    views = {camera: [record for record in records if record.camera == camera] for camera in cameras(records)}
    views = {camera: own for camera, own in views.items() if per_camera and MIN_IMAGES <= len(own) < len(records)}
    buffers = [name for name, buffer in network.named_buffers() if name in pooled and buffer.is_floating_point()]
    by_camera = []
    for done, own in enumerate(views.values(), 1):
        state = estimated(own)
        by_camera.append({name: state[name] for name in buffers})
        progress.report("Calibrating cameras", done, len(views))
    changed = [name for name in buffers if any(not state[name].equal(pooled[name]) for state in by_camera)]
    card = model.card.model_copy(
        update={
            "spec": network.spec,
            "seen": seen,
            "method": model.card.method.removesuffix(", calibrated") + ", calibrated",
            "calibration": Calibration(fingerprint=dataset.fingerprint, cameras=list(views)),
        }
    )
    stacked = {name: torch.stack([state[name] for state in by_camera]) for name in changed}
    checkpoint = Checkpoint(card, pooled, stacked, model.checkpoint.records)
    if path:
        checkpoint.save(path)
    return Model(
        checkpoint, path.stem if path else f"{model.name}-calibrated", path, str(model.device), model.precision
    )


def _add_to_history(model: Model, network: Network, dataset: Dataset, met: Domain) -> tuple[list[Domain], int | None]:
    """The datasets seen, and the expert to calibrate. A new one is added rather than overwrite another domain's."""
    seen, expert = list(model.card.seen), model.expert_for(dataset)
    if expert is None or seen[expert].fingerprint == dataset.fingerprint:
        return [*seen, met], expert
    expert = network.add_domain(like=expert)
    name = f"{met.name} (calibrated)" if met.name in model.experts else met.name
    seen.insert(expert, met.model_copy(update={"name": name}))
    return seen, expert


def _batches(model: Model, records: Sequence[Record]) -> Iterator[Tensor]:
    for rows in even_batches(len(records)):
        pixels = model.pixels([records[row].path for row in rows])
        yield torch.from_numpy(pixels).to(model.device).permute(0, 3, 1, 2)
