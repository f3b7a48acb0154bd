"""The datasets that belong to a pair of models, and a fair sample of them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reid_engine.data.catalog import DatasetLike, find_by_fingerprint, open_dataset
from reid_engine.data.records import Dataset, Record, distinct
from reid_engine.errors import ReidError
from reid_engine.files import digest, stamp
from reid_engine.models.card import Domain
from reid_engine.models.model import Model
from reid_engine.retrieval.ranking import encode
from reid_engine.retrieval.similarity import Indices


def locate(domain: Domain) -> Dataset | None:
    """The dataset as the model met it: where it was then, or wherever the library has its images now."""
    known = find_by_fingerprint(domain.fingerprint)
    for reference in filter(None, [domain.reference, known and f"{known}:{domain.variant}", known]):
        with suppress(ReidError):
            dataset = open_dataset(reference)
            if (dataset.fingerprint, dataset.variant) == (domain.fingerprint, domain.variant):
                return replace(dataset, name=domain.name, declared_fingerprint=dataset.fingerprint)
    return None


def related_datasets(models: Sequence[Model], dataset: DatasetLike) -> tuple[list[Dataset], list[str]]:
    """The dataset and those that the models trained on, and the names of any that cannot be found."""
    found, missing = [open_dataset(dataset)], []
    for domain in {domain.fingerprint: domain for model in models for domain in model.card.seen}.values():
        if domain.fingerprint == found[0].fingerprint:
            continue
        if located := locate(domain):
            taken = located.name in [each.name for each in found]
            found.append(replace(located, name=f"{located.name} (source)") if taken else located)
        else:
            missing.append(domain.name)
    return found, missing


@dataclass(frozen=True, eq=False)
class Sample:
    """The same number of images from each dataset."""

    datasets: Sequence[Dataset]
    by_dataset: Sequence[Sequence[Record]]

    def __iter__(self) -> Iterator[tuple[Dataset, Sequence[Record]]]:
        return iter(zip(self.datasets, self.by_dataset, strict=True))

    @cached_property
    def records(self) -> list[Record]:
        return [record for records in self.by_dataset for record in records]

    @cached_property
    def domains(self) -> Indices:
        return np.repeat(np.arange(len(self.datasets)), [len(records) for records in self.by_dataset])

    @cached_property
    def people(self) -> Indices:
        """Codes that no two datasets share. -1 is unknown."""
        pairs = zip(self.domains, self.records, strict=True)
        return encode((None if record.person is None else (domain, record.person) for domain, record in pairs), [])[0]

    @property
    def key(self) -> str:
        files = [(record, stamp(record.path)) for record in self.records]
        return digest([dataset.fingerprint for dataset in self.datasets], files)


def balanced_sample(datasets: Sequence[DatasetLike], images: int = 150, seed: int = 0, per_person: int = 6) -> Sample:
    """Up to `images` from each dataset, test people before training people.

    A person gives `per_person` images, or more where there are too few people to fill the sample.
    """
    opened = [open_dataset(dataset) for dataset in datasets]
    if not opened:
        raise ReidError("Choose at least one dataset.")
    drawn = [_draw(dataset, images, per_person, np.random.default_rng(seed)) for dataset in opened]
    size = min(map(len, drawn))
    if size < 4:
        raise ReidError(f"{opened[list(map(len, drawn)).index(size)].name} has too few images to sample.")
    return Sample(opened, [records[:size] for records in drawn])


def _draw(dataset: Dataset, images: int, per_person: int, generator: np.random.Generator) -> list[Record]:
    drawn: list[Record] = []
    for split in ([*dataset.query, *dataset.gallery], dataset.train):
        by_person: dict[str, list[Record]] = {}
        for record in distinct(split):
            if not record.distractor:
                by_person.setdefault(record.person or record.path, []).append(record)
        groups = list(by_person.values())
        each = max(per_person, -(-images // max(1, len(groups))))
        for index in generator.permutation(len(groups))[:images]:
            drawn += [groups[index][row] for row in generator.permutation(len(groups[index]))[:each]]
    return distinct(drawn)[:images]
