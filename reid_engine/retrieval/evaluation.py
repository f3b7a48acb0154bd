"""Scoring a model on a dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reid_engine.data.catalog import DatasetLike, open_dataset
from reid_engine.data.records import Dataset, Record, Trial, distinct, people
from reid_engine.errors import ReidError
from reid_engine.models.catalog import ModelLike, load_model
from reid_engine.models.inference import Vectors
from reid_engine.models.model import Model
from reid_engine.retrieval.embeddings import embed_records
from reid_engine.retrieval.ranking import Labels, Ranking, label_pair, rank
from reid_engine.retrieval.scores import Protocol, Scores, summarise

Embed = Callable[[Model, Dataset, Sequence[Record]], Vectors]


@dataclass(frozen=True)
class Evaluation:
    rankings: list[Ranking]
    """One for each trial."""
    protocol: Protocol

    @property
    def scores(self) -> Scores:
        return summarise(self.rankings, self.protocol)


def trial_labels(trial: Trial) -> tuple[Labels, Labels]:
    return label_pair(
        [[record.person for record in split] for split in trial],
        [[record.camera for record in split] for split in trial],
        [[record.path for record in split] for split in trial],
    )


def can_be_scored(dataset: Dataset) -> bool:
    return bool(people(dataset.query) and dataset.gallery)


def tested_images(dataset: Dataset) -> list[Record]:
    return distinct(record for trial in dataset.trials for split in trial for record in split)


def protocol_of(model: Model, dataset: Dataset, rerank: bool = False) -> Protocol:
    exposure = model.card.exposure(dataset)
    met = model.card.seen if exposure in ("labelled", "unlabelled") else []
    return Protocol(
        metric=model.spec.metric,
        cross_camera=dataset.cross_camera,
        reranked=rerank,
        dataset=dataset.name,
        layout=dataset.layout,
        split=dataset.split_rule,
        trials=len(dataset.trials),
        exposure=exposure,
        saw_test_images=any(domain.met_any(dataset, tested_images(dataset)) for domain in met),
        statistics=model.describe_statistics(dataset),
        precision=model.precision,
    )


def rank_dataset(
    model: Model, dataset: Dataset, rerank: bool = False, top: int = 0, embed: Embed = embed_records
) -> Evaluation:
    if not (dataset.query and dataset.gallery):
        raise ReidError(f"{dataset.name} has no labelled queries and gallery, so it cannot be scored.")
    records = tested_images(dataset)
    vectors = embed(model, dataset, records)
    row_of = {record.path: row for row, record in enumerate(records)}

    def vectors_of(split: Sequence[Record]) -> Vectors:
        rows = [row_of[record.path] for record in split]
        in_order = rows == list(range(rows[0], rows[0] + len(rows)))
        return vectors[rows[0] : rows[-1] + 1] if in_order else vectors[rows]  # a view spares a large copy

    rankings = [
        rank(vectors_of(trial.query), vectors_of(trial.gallery), trial_labels(trial), model.spec.metric, rerank, top)
        for trial in dataset.trials
    ]
    return Evaluation(rankings, protocol_of(model, dataset, rerank))


def evaluate(model: ModelLike, dataset: DatasetLike, rerank: bool = False) -> Scores:
    """Scores a model on a dataset's test split, under the camera rule."""
    dataset = open_dataset(dataset)
    return rank_dataset(load_model(model), dataset, rerank).scores
