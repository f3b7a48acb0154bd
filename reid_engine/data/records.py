"""The one shape that every dataset takes, whatever its layout on disk."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from reid_engine.errors import ReidError
from reid_engine.files import content_digest, digest, stamp

SPLITS = ("train", "query", "gallery")
FINGERPRINT_FILES = 32


class Record(NamedTuple):
    path: str
    person: str | None = None
    camera: str | None = None
    distractor: bool = False
    """Known to be none of the people searched for. A distractor has no `person`."""


class Trial(NamedTuple):
    """One choice of queries and gallery. Small datasets are scored as the mean of several."""

    query: Sequence[Record]
    gallery: Sequence[Record]


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Sorts 'p2' before 'p10'."""
    parts = re.split(r"([0-9]{1,18})", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def people(records: Iterable[Record]) -> list[str]:
    return sorted({record.person for record in records if record.person is not None}, key=natural_key)


def cameras(records: Iterable[Record]) -> list[str]:
    return sorted({record.camera for record in records if record.camera is not None}, key=natural_key)


def distinct(records: Iterable[Record]) -> list[Record]:
    return list({record.path: record for record in records}.values())


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    root: Path
    layout: str
    train: Sequence[Record]
    trials: Sequence[Trial]
    split_rule: str = "the dataset's own split"
    fixed_split: bool = True
    """False where the split is drawn at random. As a source, such a dataset gives all its images."""
    spare: Sequence[Record] = ()
    """Images in no split of this variant."""
    variant: str = ""
    skipped: dict[str, int] = field(default_factory=dict)
    watched: Sequence[str] = ()
    """Folders and lists whose change may change the records."""
    name: str = ""
    reference: str = ""
    """Opens this dataset again from any working folder."""
    declared_fingerprint: str = ""

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(self.split(name)):,} {name}" for name in SPLITS)
        return f"<Dataset {self.name} ({self.layout}): {sizes}>"

    @property
    def query(self) -> Sequence[Record]:
        return self.trials[0].query

    @property
    def gallery(self) -> Sequence[Record]:
        return self.trials[0].gallery

    @cached_property
    def images(self) -> list[Record]:
        tested = (record for trial in self.trials for split in trial for record in split)
        return distinct([*self.train, *tested, *self.spare])

    def split(self, name: str) -> Sequence[Record]:
        if name not in (*SPLITS, "all"):
            raise ReidError(f"'{name}' is not a split. Use train, query, gallery or all.")
        return self.images if name == "all" else getattr(self, name)

    @cached_property
    def cross_camera(self) -> bool:
        """Whether the test images come from several cameras, so that the camera rule can apply."""
        return len(cameras([*self.query, *self.gallery])) > 1

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {record.path: (stamp(record.path) or (0,))[0] for record in self.images}

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the images, wherever the folder is moved and however it is split."""
        if self.declared_fingerprint:
            return self.declared_fingerprint
        files = sorted((size, os.path.basename(path), path) for path, size in self.sizes.items() if size)
        sampled = files[:: max(1, len(files) // FINGERPRINT_FILES)]
        return digest([file[:2] for file in files], [content_digest(file[2]) for file in sampled])

    def listing(self) -> str:
        """Changes when any file is added or removed."""
        return digest(self.reference, hash(tuple(map(stamp, self.watched))))

    def revision(self) -> str:
        """Changes when one is overwritten, too."""
        return digest(self.listing(), hash(tuple(stamp(record.path) for record in self.images)))
