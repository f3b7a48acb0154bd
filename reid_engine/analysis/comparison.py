"""Whether model B is better than model A, and how sure that is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid_engine.data.catalog import DatasetLike, open_dataset
from reid_engine.data.records import Dataset
from reid_engine.models.catalog import ModelLike, load_model
from reid_engine.models.model import Model
from reid_engine.retrieval.evaluation import Evaluation, can_be_scored, evaluate, protocol_of, rank_dataset
from reid_engine.retrieval.scores import Scores

RESAMPLES = 2000
FEWEST_PEOPLE = 10
SEEDS_CAVEAT = (
    "The interval covers the choice of test people, not the luck of training. A claim about a "
    "method needs several seeds."
)


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    scores: tuple[Scores, Scores]
    delta_mAP: float
    interval: tuple[float, float]
    """95%, from a paired bootstrap over identities."""
    identities: int
    average_precisions: tuple[NDArray[np.float64], NDArray[np.float64]] = field(repr=False)
    """Of each query in the first trial. NaN where it has no true match."""

    @property
    def winner(self) -> int | None:
        low, high = self.interval
        return None if low <= 0 <= high or self.identities < FEWEST_PEOPLE else int(low > 0)

    @property
    def verdict(self) -> str:
        low, high = (f"{100 * end:+.1f}" for end in self.interval)
        gap = f"B minus A is {100 * self.delta_mAP:+.1f} mAP, with a 95% interval from {low} to {high}."
        if self.interval == (0, 0):
            return "These two checkpoints score the same for every person."
        if self.identities < FEWEST_PEOPLE:
            return f"{self.identities} test people are too few for a verdict. {gap}"
        if self.winner is None:
            return f"This test set cannot tell these two checkpoints apart. {gap}"
        return f"{self.names[self.winner]} is better than {self.names[1 - self.winner]} on this test set. {gap}"

    def as_dict(self) -> dict[str, Any]:
        sides = {
            side: {"model": name, **scores.as_dict()}
            for side, name, scores in zip("ab", self.names, self.scores, strict=True)
        }
        return {"delta_mAP": self.delta_mAP, "interval": list(self.interval), "verdict": self.verdict, **sides}


def compare(model_a: ModelLike, model_b: ModelLike, dataset: DatasetLike, rerank: bool = False) -> Comparison:
    """B against A on the same queries."""
    dataset, first, second = open_dataset(dataset), load_model(model_a), load_model(model_b)
    evaluations = rank_dataset(first, dataset, rerank), rank_dataset(second, dataset, rerank)
    return compare_evaluations((first.name, second.name), evaluations, dataset)


def compare_evaluations(names: tuple[str, str], evaluations: Sequence[Evaluation], dataset: Dataset) -> Comparison:
    first, second = evaluations
    scores = first.scores, second.scores
    # A person's queries succeed and fail together, so people are resampled, not queries.
    code: dict[str | None, int] = {}
    trials = []
    for trial, before, after in zip(dataset.trials, first.rankings, second.rankings, strict=True):
        people = [code.setdefault(trial.query[row].person, len(code)) for row in np.flatnonzero(before.scored).tolist()]
        trials.append((people, (after.average_precision - before.average_precision)[before.scored]))
    gains = np.stack([np.bincount(people, gain, len(code)) for people, gain in trials], 1)
    counts = np.stack([np.bincount(people, minlength=len(code)) for people, _ in trials], 1)
    generator, deltas = np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        drawn = np.bincount(generator.integers(len(code), size=len(code)), minlength=len(code)).astype(float)
        queries = drawn @ counts
        deltas.append(((drawn @ gains)[queries > 0] / queries[queries > 0]).mean())
    low, high = np.quantile(deltas, [0.025, 0.975]).tolist()
    precisions = first.rankings[0].average_precision, second.rankings[0].average_precision
    return Comparison(names, scores, scores[1].mAP - scores[0].mAP, (low, high), len(code), precisions)


def score_table(
    models: Sequence[Model], datasets: Sequence[Dataset], reranks: Sequence[bool] = (False, True)
) -> pd.DataFrame:
    """Scores in percent on the first dataset, and on each other whose test people no model trained on."""
    rows = []
    for dataset in datasets:
        unfair = dataset is not datasets[0] and any(protocol_of(model, dataset).saw_test_images for model in models)
        for rerank in () if unfair or not can_be_scored(dataset) else reranks:
            for model in models:
                scores = evaluate(model, dataset, rerank)
                place = {"Dataset": dataset.name, "Model": model.name, "Re-ranked": rerank}
                values = {name: round(100 * value, 1) for name, value in scores.headline.items()}
                rows.append(place | values | {"Queries": scores.queries_scored, "Seen": scores.protocol.exposure})
    return pd.DataFrame(rows)
