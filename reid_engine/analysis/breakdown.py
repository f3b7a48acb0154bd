"""Where a score comes from: which cameras, and how far true matches stand from false ones."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reid_engine.data.records import Dataset, natural_key
from reid_engine.errors import ReidError
from reid_engine.models.inference import Vectors
from reid_engine.models.model import Model
from reid_engine.retrieval.embeddings import embed_records
from reid_engine.retrieval.evaluation import trial_labels
from reid_engine.retrieval.ranking import Matcher, rank
from reid_engine.retrieval.similarity import as_score, prepared, similarity_blocks

MAX_CAMERAS = 30
_HISTOGRAM_QUERIES, _FALSE_A_QUERY = 1000, 300


@dataclass(frozen=True)
class CameraMatrix:
    model: str
    cameras: list[str]
    mAP: NDArray[np.float64]
    """Query camera by gallery camera. NaN where no query has a match."""
    queries: NDArray[np.int64]


def camera_matrix(model: Model, dataset: Dataset) -> CameraMatrix:
    """The mAP of each camera's queries against each other camera's gallery alone, for the 30 busiest cameras."""
    if not dataset.cross_camera:
        raise ReidError(f"{dataset.name} has one camera or no camera labels, so there is nothing to break down.")
    busiest = Counter(record.camera for record in [*dataset.query, *dataset.gallery] if record.camera is not None)
    names = sorted((name for name, _ in busiest.most_common(MAX_CAMERAS)), key=natural_key)
    query, gallery = (embed_records(model, dataset, split) for split in dataset.trials[0])
    query_cameras, gallery_cameras = (np.array([r.camera for r in split], object) for split in dataset.trials[0])
    labels = trial_labels(dataset.trials[0])
    precision, counts = np.full((len(names),) * 2, np.nan), np.zeros((len(names),) * 2, np.int64)
    for column, searched in enumerate(names):
        if len(rows := np.flatnonzero(gallery_cameras == searched)):
            ranking = rank(query, gallery[rows], (labels[0], labels[1].take(rows)), model.spec.metric)
            for row, asking in enumerate(names):
                if len(found := ranking.average_precision[ranking.scored & (query_cameras == asking)]):
                    precision[row, column], counts[row, column] = found.mean(), len(found)
    return CameraMatrix(model.name, names, precision, counts)


@dataclass(frozen=True)
class Similarities:
    model: str
    metric: str
    true: Vectors
    false: Vectors
    """Cosines, or Euclidean distances."""


def similarity_histograms(model: Model, dataset: Dataset) -> Similarities:
    """All true matches and 300 random false ones for each of up to 1,000 queries, under the camera rule."""
    generator, metric = np.random.default_rng(0), model.spec.metric
    rows = generator.permutation(len(dataset.query))[:_HISTOGRAM_QUERIES]
    query, gallery = (embed_records(model, dataset, split) for split in dataset.trials[0])
    labels = trial_labels(dataset.trials[0])
    matcher, true, false = Matcher(labels[0].take(rows), labels[1]), [], []
    for start, block in similarity_blocks(prepared(query, metric, rows), prepared(gallery, metric), metric):
        for row, similarities in enumerate(block, start):
            matches, left_out = matcher(row)
            others = generator.integers(len(gallery), size=_FALSE_A_QUERY)
            true.append(similarities[matches])
            false.append(similarities[others[~np.isin(others, [*matches, *left_out])]])
    sign = 1 if metric == "cosine" else -1
    return Similarities(model.name, metric, *(sign * as_score(np.concatenate(each), metric) for each in (true, false)))
