"""Market-1501 and every dataset that is packed like it."""

import re

from reid_engine.data.folders import Folder, number
from reid_engine.data.records import Dataset, Record, people
from reid_engine.data.splits import given_splits

NAME = re.compile(r"(-?[0-9]+)_c([0-9]+)", re.IGNORECASE)
JUNK, DISTRACTOR = "-1", "0"
LIKE = "0002_c1s1_000451_03.jpg (person 2, camera 1)"


def split_folders(folder: Folder) -> tuple[Folder | None, Folder | None, Folder | None]:
    return (
        folder.child("bounding_box_train", "train_all", "train"),
        folder.child("query", "probe"),
        folder.child("bounding_box_test", "gallery", "test"),
    )


def parse(folder: Folder | None) -> list[Record]:
    named = folder.parse_names(NAME, LIKE) if folder else []
    return [Record(path, number(match[1]), number(match[2])) for path, match in named]


def read(folder: Folder) -> Dataset | None:
    parts = split_folders(folder)
    official = folder.child("bounding_box_train", "bounding_box_test") is not None
    if not any(part and (part.mostly_named(NAME) or (official and part.image_names)) for part in parts):
        return None
    return assemble(folder, "Market-style", *map(parse, parts))


def assemble(folder: Folder, layout: str, train: list[Record], query: list[Record], gallery: list[Record]) -> Dataset:
    """Applies Market's special identities to parsed records."""
    folder.scan.skipped["junk images (identity -1)"] += sum(r.person == JUNK for r in [*train, *query, *gallery])
    train, query, gallery = ([r for r in split if r.person != JUNK] for split in (train, query, gallery))
    if _is_msmt17_repack(folder, train, query):
        layout = "MSMT17, Market-style"
        train = [record._replace(person=f"train {record.person}") for record in train]
    else:
        kept = [[r for r in split if r.person != DISTRACTOR] for split in (train, query)]
        folder.scan.skipped["distractors outside the gallery"] += len(train) + len(query) - sum(map(len, kept))
        train, query = kept
        gallery = [r._replace(person=None, distractor=True) if r.person == DISTRACTOR else r for r in gallery]
    return given_splits(folder.path, layout, train, query, gallery)


def _is_msmt17_repack(folder: Folder, train: list[Record], query: list[Record]) -> bool:
    """There, identity 0 is a person, and training and test identities are numbered separately."""
    numbered_twice = people(train)[:2] == people(query)[:2] != []
    beyond_dukes_cameras = any(int(record.camera or 0) > 8 for record in [*train, *query])
    return "msmt" in folder.path.name.lower() or (numbered_twice and beyond_dukes_cameras)
