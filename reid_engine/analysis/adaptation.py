"""What the graph weighs, and how good the pseudo-labels were."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from reid_engine.analysis.applicability import GRAPH, PSEUDO_LABELS
from reid_engine.analysis.depth import POOLED, sample_features
from reid_engine.analysis.samples import Sample, locate
from reid_engine.data.records import Record
from reid_engine.errors import ReidError
from reid_engine.models.inference import Vectors
from reid_engine.models.model import Model
from reid_engine.nn.gbr import USEFUL_EDGES


@dataclass(frozen=True)
class GraphWeights:
    model: str
    domains: list[str]
    attention: Vectors
    """How much the centre of each row listens to that of each column, at test time."""
    edges: dict[str, Vectors]
    """By dataset, the weight between each sampled image and its expert's centre."""

    @property
    def edges_are_useful(self) -> bool:
        return bool(USEFUL_EDGES[0] <= np.median(np.concatenate(list(self.edges.values()))) <= USEFUL_EDGES[1])


@torch.no_grad()
def graph_weights(model: Model, sample: Sample) -> GraphWeights:
    GRAPH.require(model)
    graph = model.network().graph
    assert graph is not None
    pooled = torch.from_numpy(sample_features(model, sample, POOLED)).chunk(len(sample.datasets))
    edges = {
        dataset.name: graph.edge_weights(features, graph.running_centres[model.expert_for(dataset)])[:, 0].numpy()
        for dataset, features in zip(sample.datasets, pooled, strict=True)
    }
    return GraphWeights(model.name, model.experts, graph.attention_weights(graph.running_centres).numpy(), edges)


def cluster_history(model: Model) -> pd.DataFrame:
    """A row for each epoch, counted from 1: clusters, outlier_share and eps."""
    PSEUDO_LABELS.require(model)
    history = pd.DataFrame(model.card.records["pseudo_labels"]["history"])
    return history.assign(epoch=history["epoch"] + 1, model=model.name)


@dataclass(frozen=True)
class PseudoIdentity:
    records: Sequence[Record]
    person: str | None
    """The commonest true identity."""
    purity: float | None


@dataclass(frozen=True)
class PseudoIdentities:
    model: str
    by_epoch: dict[int, list[PseudoIdentity]]
    true_identities: int

    def purity(self, epoch: int) -> float | None:
        """The share of clustered images that belong to their cluster's commonest person."""
        known = [(each.purity, len(each.records)) for each in self.by_epoch[epoch] if each.purity is not None]
        return sum(purity * size for purity, size in known) / sum(size for _, size in known) if known else None


def pseudo_identity(records: Sequence[Record]) -> PseudoIdentity:
    counts = Counter(record.person for record in records if record.person is not None)
    if not counts:
        return PseudoIdentity(records, None, None)
    ((person, times),) = counts.most_common(1)
    return PseudoIdentity(records, person, times / counts.total())


def pseudo_identities(model: Model) -> PseudoIdentities:
    """The clusters of up to twelve epochs. True labels, which training never saw, give their purity."""
    PSEUDO_LABELS.require(model)
    target, stored = model.card.target, model.checkpoint.records["pseudo_labels"].numpy()
    assert target is not None
    dataset = locate(target)
    if dataset is None or len(dataset.split(target.split)) != stored.shape[1]:
        raise ReidError(f"The images of {target.name} that {model.name} adapted to are not here. Add that dataset.")
    records, by_epoch = sorted(dataset.split(target.split), key=lambda record: record.path), {}
    for epoch, labels in zip(model.card.records["pseudo_labels"]["epochs"], stored, strict=True):
        members: dict[int, list[Record]] = {}
        for record, label in zip(records, labels.tolist(), strict=True):
            members.setdefault(label, []).append(record)
        by_epoch[epoch + 1] = [pseudo_identity(members[label]) for label in sorted(members) if label >= 0]
    return PseudoIdentities(model.name, by_epoch, len({record.person for record in records} - {None}))
