"""A loaded model: a checkpoint that embeds images with the right statistics."""

import copy
import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from reid_engine import progress
from reid_engine.data.catalog import DatasetLike, open_dataset
from reid_engine.data.images import ImageSource, load_pixels
from reid_engine.data.records import Dataset
from reid_engine.errors import ReidError, examples, unknown_name
from reid_engine.files import digest
from reid_engine.hardware import pick_device, pick_precision
from reid_engine.models.checkpoint import Checkpoint
from reid_engine.models.inference import Embedder, Vectors
from reid_engine.models.network import Network

_DECODE_AHEAD = 256


class Statistics(NamedTuple):
    """Which of a model's sets of normalisation statistics serves an image."""

    expert: int | None = None
    camera: int | None = None


class Model:
    def __init__(
        self, checkpoint: Checkpoint, name: str, path: Path | None = None, device: str = "auto", precision: str = "auto"
    ) -> None:
        self.checkpoint, self.name, self.path = checkpoint, name, path
        self.card, self.spec = checkpoint.card, checkpoint.card.spec
        self.device = pick_device(device)
        self.precision = pick_precision(self.device, precision, self.spec.width)
        self.chosen_expert: int | None = None
        self.width = Network.from_state(self.spec, checkpoint.weights, str(path or name)).width
        if broken := [key for key, tensor in checkpoint.weights.items() if not tensor.sum().isfinite()]:
            raise ReidError(f"{path or name} holds weights that are not finite numbers: {examples(broken)}.")
        self.digest = self._digest()
        """Identifies the weights and the preprocessing."""
        self._embedder = lru_cache(maxsize=4)(lambda s: Embedder(self.network(s), self.device, self.precision))

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.card.method}, {self.spec.title}>"

    def _digest(self) -> str:
        content = hashlib.sha256(self.spec.model_dump_json(exclude_defaults=True).encode())
        for tensors in (self.checkpoint.weights, self.checkpoint.cameras):
            for key in sorted(tensors):
                content.update(tensors[key].contiguous().view(-1).view(torch.uint8).numpy().data)
        return content.hexdigest()[:24]

    @property
    def key(self) -> str:
        """Identifies everything about this model that a result depends on."""
        card = self.card.model_dump_json(include={"seen", "calibration", "method", "seed"})
        return digest(self.digest, self.name, card, self.precision, self.device.type, self.chosen_expert)

    @property
    def experts(self) -> list[str]:
        return [domain.name for domain in self.card.domains]

    def with_expert(self, expert: str | None) -> "Model":
        """The same model, with this expert serving every image. None restores the automatic choice."""
        if expert is not None and expert not in self.experts:
            raise unknown_name(f"expert of {self.name} named", expert, self.experts)
        chosen = copy.copy(self)
        chosen.chosen_expert = None if expert is None else self.experts.index(expert)
        return chosen

    def expert_for(self, dataset: Dataset | None) -> int | None:
        """The dataset's own expert; failing that the latest adapted one, or that of the largest source."""
        domains = self.card.domains
        if self.chosen_expert is not None or not domains:
            return self.chosen_expert
        own = dataset.fingerprint if dataset else None

        def preference(index: int) -> tuple[bool, int, int]:
            domain = domains[index]
            return domain.fingerprint == own, index if domain.exposure == "unlabelled" else -1, domain.identities

        return max(range(len(domains)), key=preference)

    def cameras_for(self, dataset: Dataset | None) -> list[str]:
        """The cameras that have statistics of their own. They belong to the calibrated dataset alone."""
        calibration = self.card.calibration
        if calibration is None or (dataset and dataset.fingerprint != calibration.fingerprint):
            return []
        expert = self.expert_for(dataset)
        served = expert is None or self.card.domains[expert].fingerprint == calibration.fingerprint
        return calibration.cameras if served else []

    def statistics_for(self, dataset: Dataset | None, cameras: Sequence[str | None]) -> list[Statistics]:
        expert = self.expert_for(dataset)
        own = {camera: Statistics(expert, index) for index, camera in enumerate(self.cameras_for(dataset))}
        pooled = Statistics(expert)
        return [pooled if camera is None else own.get(camera, pooled) for camera in cameras]

    def describe_statistics(self, dataset: Dataset | None) -> str:
        parts = []
        if (expert := self.expert_for(dataset)) is not None:
            domain = self.card.domains[expert]
            borrowed = dataset is not None and domain.fingerprint != dataset.fingerprint and self.chosen_expert is None
            parts.append(f"the {domain.name} expert" + (", as it has none for this dataset" if borrowed else ""))
        if cameras := self.cameras_for(dataset):
            parts.append(f"statistics for each of {len(cameras)} cameras")
        return " with ".join(parts) or "one set of statistics"

    def network(self, statistics: Statistics | None = None) -> Network:
        """A private fp32 copy on the CPU. Given `statistics`, it serves those alone and needs no domain labels."""
        state = dict(self.checkpoint.weights)
        if statistics and statistics.camera is not None:
            state |= {key: stacked[statistics.camera] for key, stacked in self.checkpoint.cameras.items()}
        network = Network.from_state(self.spec, {key: tensor.clone() for key, tensor in state.items()})
        return network.narrow_to(statistics.expert if statistics else None)

    def pixels(self, images: Sequence[ImageSource]) -> NDArray[np.uint8]:
        return load_pixels(images, self.spec.size, self.spec.resize)

    def embed(
        self,
        images: Sequence[ImageSource],
        domain: DatasetLike | None = None,
        cameras: Sequence[str | int | None] | None = None,
    ) -> Vectors:
        """A float32 row for each path, bytes object or PIL image. The rows are not normalised.

        `domain` is the dataset that the images come from, or an expert's name. `cameras` names each image's camera.
        """
        if isinstance(images, str | bytes | os.PathLike | Image.Image):
            images = [images]
        if cameras is not None and len(cameras) != len(images):
            raise ReidError(f"There are {len(images)} images but {len(cameras)} cameras. Give one for each image.")
        if isinstance(domain, str) and domain in self.experts:
            return self.with_expert(domain).embed(images, cameras=cameras)
        named = [None] * len(images) if cameras is None else [None if c is None else str(c) for c in cameras]
        statistics = self.statistics_for(None if domain is None else open_dataset(domain), named)
        vectors = np.empty((len(images), self.width), np.float32)
        for rows, chunk in self.embed_in_chunks(list(images), statistics):
            vectors[rows] = chunk
        return vectors

    def embed_in_chunks(
        self, images: Sequence[ImageSource], statistics: Sequence[Statistics]
    ) -> Iterator[tuple[list[int], Vectors]]:
        """Yields row numbers and their embeddings, decoding the next chunk meanwhile."""
        served: dict[Statistics, list[int]] = defaultdict(list)
        for row, serving in enumerate(statistics):
            served[serving].append(row)
        size = _DECODE_AHEAD * (4 if self.device.type == "cuda" else 1)
        chunks = [(s, rows[start : start + size]) for s, rows in served.items() for start in range(0, len(rows), size)]
        done = 0
        with ThreadPoolExecutor(1) as decoder:
            waiting = (decoder.submit(self.pixels, [images[row] for row in rows]) for _, rows in chunks)
            upcoming = next(waiting, None)
            for serving, rows in chunks:
                assert upcoming is not None
                pixels, upcoming = upcoming.result(), next(waiting, None)
                vectors = self._embedder(serving)(pixels)
                if not np.isfinite(vectors).all():
                    raise ReidError(f"{self.name} gives embeddings that are not finite in {self.precision}.")
                done += len(rows)
                progress.report(f"Embedding with {self.name}", done, len(images))
                yield rows, vectors
