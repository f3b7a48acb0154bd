"""Splits that we draw ourselves, where a dataset brings none."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from reid_engine.data.records import Dataset, Record, Trial, people
from reid_engine.errors import ReidError

SPLIT_SEED = 0
TRIALS = 10
MOST_QUERIES = 5000
"""Scoring takes queries x gallery, so without a bound a large folder would take quadratic time."""


def first_of_each_camera(records: Sequence[Record]) -> Trial:
    """Each person's first image from each camera is a query, and the rest are the gallery.

    Where that would leave a person nothing to be found by, only their very first image is a query. Past
    MOST_QUERIES, a seeded choice of them are.
    """
    by_person: dict[str, list[Record]] = {}
    for record in records:
        if record.person is not None:
            by_person.setdefault(record.person, []).append(record)
    candidates: list[Record] = []
    for own in by_person.values():
        firsts = list({record.camera: record for record in reversed(own)}.values())
        candidates += firsts if len(firsts) < len(own) else own[:1] if len(own) > 1 else []
    queries = {candidates[at] for at in np.random.RandomState(SPLIT_SEED).permutation(len(candidates))[:MOST_QUERIES]}
    return Trial([r for r in records if r in queries], [r for r in records if r not in queries])


def random_halves(identities: Sequence[str], count: int) -> Iterator[set[str]]:
    """The test identities of `count` seeded trials. RandomState, because its stream never changes."""
    generator = np.random.RandomState(SPLIT_SEED)
    for _ in range(count):
        yield {identities[index] for index in generator.permutation(len(identities))[len(identities) // 2 :]}


def _hold_out(records: Sequence[Record], held: Collection[str | None]) -> tuple[list[Record], Trial]:
    kept = [record for record in records if record.person not in held]
    return kept, first_of_each_camera([record for record in records if record.person in held])


def split_in_half(root: Path, layout: str, records: Sequence[Record]) -> Dataset:
    if not people(records):
        return unlabelled(root, records)
    train, trial = _hold_out(records, next(random_halves(people(records), 1)))
    rule = "no split given, so a seeded, identity-disjoint half is the test set"
    return Dataset(root, layout, train, [trial], rule, fixed_split=False)


def given_splits(
    root: Path, layout: str, train: Sequence[Record], query: Sequence[Record], gallery: Sequence[Record]
) -> Dataset:
    if query or not people(gallery):
        return Dataset(root, layout, train, [Trial(query, gallery)])
    rule = "no queries given, so each person's first gallery image from each camera is one"
    return Dataset(root, layout, train, [first_of_each_camera(gallery)], rule)


def unlabelled(root: Path, records: Sequence[Record]) -> Dataset:
    return Dataset(root, "unlabelled crops", records, [Trial([], records)], "no labels, so no split", fixed_split=False)


def validation_variant(dataset: Dataset) -> Dataset:
    """Holds every fifth training identity out, for choosing settings without the test set."""
    held = set(people(dataset.train)[4::5])
    if not held:
        raise ReidError(f"{dataset.name} has fewer than five training identities, too few for a validation split.")
    train, trial = _hold_out(dataset.train, held)
    rule = "every fifth training identity is held out for validation"
    return replace(dataset, train=train, trials=[trial], spare=dataset.images, split_rule=rule, fixed_split=True)


def both_directions_variant(dataset: Dataset) -> Dataset:
    trials = [turned for trial in dataset.trials for turned in (trial, Trial(trial.gallery, trial.query))]
    return replace(dataset, trials=trials, split_rule=f"{dataset.split_rule}, and in the other direction")
