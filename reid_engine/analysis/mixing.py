"""Domain mixing and identity separation, measured in the original feature space.

They go together: a collapsed model mixes perfectly, and only its separation gives it away.
"""

from dataclasses import dataclass

import numpy as np

from reid_engine.analysis.depth import DEPTHS, metric_at, sample_features
from reid_engine.analysis.samples import Sample
from reid_engine.models.inference import Vectors
from reid_engine.models.model import Model
from reid_engine.retrieval.ranking import Labels, rank
from reid_engine.retrieval.similarity import Indices

NEIGHBOURS = 10


@dataclass(frozen=True)
class Mixing:
    mixing: float
    """The share of an image's ten nearest other people that come from another domain."""
    mixing_chance: float
    separation: float | None
    """The mAP of finding each image's person among the other images of the sample. None without labels."""
    separation_chance: float | None


def measure_mixing(vectors: Vectors, domains: Indices, people: Indices, metric: str = "cosine") -> Mixing:
    """`people` are codes that no two domains share, and -1 where unknown."""
    count, images = len(vectors), np.arange(len(vectors))
    own = np.where(people < 0, 1, np.bincount(people + 1)[people + 1])
    # With one camera for all, the camera rule leaves out every image of the same person.
    strangers = Labels(people, np.zeros(count, np.int64), images)
    nearest = rank(vectors, vectors, (strangers, strangers), metric, top=NEIGHBOURS).top
    foreign = ((domains[nearest] != domains[:, None]) & (nearest >= 0)).sum(1) / (nearest >= 0).sum(1).clip(1)
    chance = (count - np.bincount(domains)[domains]) / (count - own).clip(1)
    if own.max() == 1:
        return Mixing(float(foreign.mean()), float(chance.mean()), None, None)
    everyone = Labels(people, np.full(count, -1), images)
    precision = rank(vectors, vectors, (everyone, everyone), metric).average_precision
    guessing = _random_average_precision(own[own > 1] - 1, count - 1)
    return Mixing(float(foreign.mean()), float(chance.mean()), float(np.nanmean(precision)), guessing)


def _random_average_precision(matches: Indices, size: int) -> float:
    harmonic = (1 / np.arange(1, size + 1)).sum()
    return float(np.mean((matches - 1 + (size - matches) * harmonic / size) / (size - 1))) if size > 1 else 1.0


@dataclass(frozen=True)
class DepthProfile:
    model: str
    by_depth: dict[str, Mixing]


def mixing_by_depth(model: Model, sample: Sample) -> DepthProfile:
    def at(depth: str) -> Mixing:
        return measure_mixing(
            sample_features(model, sample, depth), sample.domains, sample.people, metric_at(model, depth)
        )

    return DepthProfile(model.name, {depth: at(depth) for depth in DEPTHS})
