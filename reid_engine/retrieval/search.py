"""Ranking a gallery for one image."""

import math
import os
from dataclasses import dataclass

from reid_engine.data.catalog import DatasetLike, open_dataset
from reid_engine.data.images import ImageSource, decode
from reid_engine.data.records import Dataset, Record, Trial, people
from reid_engine.errors import ReidError
from reid_engine.models.catalog import ModelLike, load_model
from reid_engine.models.model import Model
from reid_engine.retrieval.embeddings import embed_records
from reid_engine.retrieval.evaluation import trial_labels
from reid_engine.retrieval.index import EXACT_UP_TO, GalleryIndex
from reid_engine.retrieval.ranking import Matcher


@dataclass(frozen=True)
class Match:
    rank: int
    path: str
    score: float
    """The cosine, or the negated Euclidean distance: higher is closer."""
    person: str | None
    camera: str | None
    correct: bool | None
    """None where the query's or the image's identity is unknown."""

    @classmethod
    def of(cls, rank: int, record: Record, score: float, person: str | None) -> "Match":
        known = person is not None and (record.person is not None or record.distractor)
        return cls(rank, record.path, score, record.person, record.camera, record.person == person if known else None)


def find_person(dataset: Dataset, typed: str) -> str | None:
    """The gallery identity that a user means: '0002' finds '2', and 'ann' finds 'Ann'."""
    known, typed = people(dataset.gallery), typed.strip()
    alike = [person for person in known if person.casefold().lstrip("0") == typed.casefold().lstrip("0")]
    return typed if typed in known else alike[0] if typed and len(alike) == 1 else None


class Searcher:
    """One model's view of one gallery, ready for many queries."""

    def __init__(self, model: Model, dataset: Dataset, exact_up_to: float = EXACT_UP_TO) -> None:
        if not dataset.gallery:
            raise ReidError(f"{dataset.name} has no gallery to search.")
        self.model, self.dataset = model, dataset
        self._index = GalleryIndex(embed_records(model, dataset, dataset.gallery), model.spec.metric, exact_up_to)
        self.approximate = self._index.approximate

    def search(
        self, image: ImageSource, top: int = 10, person: str | None = None, camera: str | None = None
    ) -> list[Match]:
        """Given both `person` and `camera`, that person's images from that camera are left out, as in the scores."""
        if top < 1:
            raise ReidError("top must be at least 1.")
        left_out: set[int] = set()
        if person is not None and camera is not None:
            labels = trial_labels(Trial([Record("", person, camera)], self.dataset.gallery))
            left_out = set(Matcher(*labels)(0)[1].tolist())
        elif person is None and isinstance(image, str) and not self.dataset.query:
            left_out = {row for row, record in enumerate(self.dataset.gallery) if record.path == image}
        vector = self.model.embed([image], self.dataset, [camera])[0]
        found = zip(*self._index.search(vector, top + len(left_out)), strict=True)
        kept = [(self.dataset.gallery[row], float(score)) for row, score in found if row not in left_out]
        return [Match.of(rank, record, score, person) for rank, (record, score) in enumerate(kept[:top], 1)]


def search(
    model: ModelLike,
    dataset: DatasetLike,
    image: ImageSource,
    top: int = 10,
    person: str | None = None,
    camera: str | None = None,
) -> list[Match]:
    """The gallery images closest to `image`, best first. One of the dataset's own queries brings its labels."""
    dataset, picture = open_dataset(dataset), decode(image)
    if person is not None:
        person = find_person(dataset, person) or person
    elif isinstance(image, str | os.PathLike):
        own = next((record for record in dataset.query if record.path == os.path.abspath(image)), None)
        person, camera = (own.person, camera or own.camera) if own else (None, camera)
    # One exact scan is quicker than building an index.
    return Searcher(load_model(model), dataset, exact_up_to=math.inf).search(picture, top, person, camera)
