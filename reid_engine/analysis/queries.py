"""Browsing a dataset's queries under two models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reid_engine.data.records import Dataset, Record
from reid_engine.retrieval.ranking import Ranking
from reid_engine.retrieval.search import Match
from reid_engine.retrieval.similarity import Indices

ORDERS = ("Dataset order", "Most improved", "Most worsened", "Hardest")


@dataclass(frozen=True)
class ResultList:
    matches: Sequence[Match]
    average_precision: float | None = None
    approximate: bool = False
    """Whether a close match may be missing, because the gallery was too large to search exactly."""


def browsable(dataset: Dataset) -> Sequence[Record]:
    """Without queries, the gallery's own images serve."""
    return dataset.query or dataset.gallery


def result_list(dataset: Dataset, ranking: Ranking, row: int) -> ResultList:
    """Read from the same ranking as the scores, so the two cannot disagree."""
    found = enumerate(zip(ranking.top[row], ranking.top_scores[row], strict=True), 1)
    person = dataset.query[row].person
    matches = [Match.of(rank, dataset.gallery[at], float(score), person) for rank, (at, score) in found if at >= 0]
    return ResultList(matches, float(ranking.average_precision[row]) if ranking.scored[row] else None)


def query_order(first: Ranking, second: Ranking, order: str) -> Indices:
    """Query rows in one of ORDERS, where improved means from the first model to the second. Unscored ones come last."""
    before, after = first.average_precision, second.average_precision
    keys = dict(zip(ORDERS, [np.arange(len(before)), before - after, after - before, before + after], strict=True))
    return np.argsort(keys[order], kind="stable")
