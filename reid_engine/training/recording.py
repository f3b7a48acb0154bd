"""What a checkpoint remembers of its training, in space that does not grow with the number of steps."""

import os
from collections import Counter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from reid_engine.data.images import load_pixels
from reid_engine.data.records import Record, people
from reid_engine.models.inference import Embedder
from reid_engine.models.network import Network
from reid_engine.nn import DomainMixNorm
from reid_engine.nn.dmn import Partition
from reid_engine.training.plan import Part

GROUP_STEPS = 240
SNAPSHOTS = 12
CHANNELS = 32
NAMED_PARTITIONS_UP_TO = 5
_TRACED_PEOPLE, _TRACED_IMAGES, _TRACED_UNLABELLED = 10, 8, 80


def partition_key(partition: Partition) -> str:
    """'0+2|1' names the groups. With many domains there are too many of those, and '3x|2x' gives the sizes."""
    if sum(map(len, partition)) > NAMED_PARTITIONS_UP_TO:
        return "|".join(f"{size}x" for size in sorted(map(len, partition), reverse=True))
    return "|".join("+".join(map(str, group)) for group in sorted(partition))


def recorded_channels(width: int) -> Tensor:
    return torch.linspace(0, width - 1, CHANNELS).round().long()


def _traced(part: Part) -> list[Record]:
    """A few people's images, for watching only."""
    chosen = people(part.records)
    chosen = chosen[:: max(1, len(chosen) // _TRACED_PEOPLE)][:_TRACED_PEOPLE]
    by_person = [[record for record in part.records if record.person == person] for person in chosen]
    sample = [record for own in by_person for record in own[:: max(1, len(own) // _TRACED_IMAGES)][:_TRACED_IMAGES]]
    return sample or list(part.records[:: max(1, len(part.records) // _TRACED_UNLABELLED)][:_TRACED_UNLABELLED])


class Recorder:
    """Follows one stage. `watched` is the data whose embeddings are traced, and `expert` the one that serves it."""

    def __init__(
        self, network: Network, steps: int, watched: Part, expert: int | None, device: torch.device, precision: str
    ) -> None:
        self._network, self._expert, self._device, self._precision = network, expert, device, precision
        self._norms = {name: layer for name, layer in network.named_modules() if isinstance(layer, _BatchNorm)}
        self._mixers = {name: layer for name, layer in self._norms.items() if isinstance(layer, DomainMixNorm)}
        self._group_stride = -(-steps // GROUP_STEPS)
        self._snapshot_steps = set(np.linspace(0, steps, SNAPSHOTS).round().astype(int).tolist())
        self._watched, self._sample = watched, _traced(watched)
        pixels = load_pixels([record.path for record in self._sample], network.spec.size, network.spec.resize)
        self._pixels = torch.from_numpy(pixels).permute(0, 3, 1, 2)
        self.state: dict[str, Any] = {"counts": {}, "groups": {}, "statistics": {}, "trace": {}}

    def after_forward(self, step: int) -> None:
        """Notes the groups that each DMN layer has just used."""
        partitions = [layer.last_partition for layer in self._mixers.values() if layer.last_partition]
        counts = self.state["counts"]
        for partition, times in Counter(partitions).items():
            key = partition_key(partition)
            counts[key] = counts.get(key, 0) + times
        if partitions and step % self._group_stride == 0:
            self.state["groups"][step] = [[list(group) for group in partition] for partition in partitions]

    def wants_snapshot(self, steps_done: int) -> bool:
        return steps_done in self._snapshot_steps

    def snapshot(self, steps_done: int) -> None:
        moments = [
            torch.stack([layer.running_mean, layer.running_var])[:, recorded_channels(layer.num_features)]
            for layer in self._norms.values()
            if layer.running_mean is not None and layer.running_var is not None
        ]
        self.state["statistics"][steps_done] = torch.stack(moments).cpu()
        embedder = Embedder(self._network.for_domain(self._expert), self._device, self._precision)
        self.state["trace"][steps_done] = torch.nn.functional.normalize(embedder.features(self._pixels)[1]).half().cpu()

    def records(self, sources: int) -> tuple[dict[str, Any], dict[str, Tensor]]:
        state, root = self.state, self._watched.dataset.root
        images = [[os.path.relpath(r.path, root).replace(os.sep, "/"), r.person, r.camera] for r in self._sample]
        described = {
            "statistics": {"layers": list(self._norms), "steps": list(state["statistics"])},
            "trace": {"dataset": self._watched.domain.name, "images": images, "steps": list(state["trace"])},
        }
        tensors = {name: torch.stack(list(state[name].values())) for name in described}
        if state["groups"]:
            described["groups"] = {
                "layers": list(self._mixers),
                "steps": list(state["groups"]),
                "counts": state["counts"],
            }
            # Steps x layers x domains: the turn in which the domain was normalised, or -1 if it was absent.
            turns = np.full((len(state["groups"]), len(self._mixers), sources), -1, np.int8)
            for row, partitions in enumerate(state["groups"].values()):
                for layer, partition in enumerate(partitions):
                    for turn, group in enumerate(partition):
                        turns[row, layer, group] = turn
            tensors["groups"] = torch.from_numpy(turns)
        return described, tensors
