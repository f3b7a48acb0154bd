"""Folders as users make them: one for each person, or one of unlabelled crops."""

from reid_engine.data.folders import Folder, number
from reid_engine.data.layouts import market
from reid_engine.data.records import Dataset, Record
from reid_engine.data.splits import given_splits, split_in_half, unlabelled
from reid_engine.errors import ReidError, examples

LAYOUT = "a folder for each person"
_DEPTH_INSIDE_A_PERSON = 3


def read(folder: Folder) -> Dataset | None:
    parts = market.split_folders(folder)
    splits = [part for part in parts if part]
    beside = [each for each in folder.folders if each not in splits and each.path.name.lower() not in ("train", "val")]
    is_one_of_the_people = len(splits) == 1 and splits[0].image_names and any(each.image_names for each in beside)
    if splits and not is_one_of_the_people:
        folder.scan.skipped["folders beside the splits"] += len(beside)
        return _read_splits(folder, *parts)
    if len(folder.folders) == 1 and not folder.image_names:
        return read(folder.folders[0])
    records = _records(folder)
    if not records:
        return None
    return unlabelled(folder.path, records) if folder.image_names else split_in_half(folder.path, LAYOUT, records)


def _read_splits(folder: Folder, *parts: Folder | None) -> Dataset | None:
    train, query, gallery = (_records(part) if part else [] for part in parts)
    if (validation := folder.child("val")) and not folder.child("train_all"):
        train += _records(validation)
    everything = [*train, *query, *gallery]
    if not everything:
        return None
    if all(record.camera and (record.person or "").removeprefix("-").isdecimal() for record in everything):
        # Market-1501 reshuffled into person folders keeps its special identities.
        numbered = ([r._replace(person=number(r.person or "")) for r in split] for split in (train, query, gallery))
        return market.assemble(folder, LAYOUT, *numbered)
    return given_splits(folder.path, LAYOUT, train, query, gallery)


def _records(folder: Folder) -> list[Record]:
    labelled = [
        record
        for person in folder.folders
        for inner in person.walk(_DEPTH_INSIDE_A_PERSON)
        for record in _crops(inner, person.path.name)
    ]
    if labelled and folder.image_names:
        raise ReidError(
            f"{folder.path} holds both folders of images and loose images ({examples(folder.image_names)}). "
            "Move the loose ones into a person's folder, or out of the dataset."
        )
    return _crops(folder, None) or labelled


def _crops(folder: Folder, person: str | None) -> list[Record]:
    matches = map(market.NAME.match, folder.image_names)
    return [
        Record(path, person, number(match[2]) if match else None)
        for path, match in zip(folder.take_images(), matches, strict=True)
    ]
