"""The split files that Torchreid writes beside a small dataset, so that users keep their own trials."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from reid_engine.data.folders import Folder
from reid_engine.data.records import Dataset, Record, Trial
from reid_engine.data.text import read_text
from reid_engine.errors import ReidError


def _beside(folder: Folder, name: str) -> Path | None:
    places = [folder.path / name, *(parent / name for parent in folder.path.parents[:2])]
    folder.scan.watched.extend(map(str, places))
    return next((place for place in places if place.is_file()), None)


def _with_trials(dataset: Dataset, path: Path, train: Sequence[Record], trials: list[Trial]) -> Dataset:
    rule = f"the {len(trials)} trials of {path.name}"
    return replace(dataset, train=train, trials=trials, spare=dataset.images, split_rule=rule)


def _folder_and_name(path: str) -> tuple[str, ...]:
    return PureWindowsPath(path.lower()).parts[-2:]  # reads both kinds of slash


def honour_path_lists(folder: Folder, dataset: Dataset) -> Dataset:
    """Applies splits.json, whose paths are absolute on the machine that wrote it."""
    path = _beside(folder, "splits.json")
    if path is None:
        return dataset
    known = {_folder_and_name(record.path): record for record in dataset.images}
    try:
        splits = [
            [[known[_folder_and_name(row[0])] for row in split[part]] for part in ("train", "query", "gallery")]
            for split in json.loads(read_text(path))
        ]
        return _with_trials(dataset, path, splits[0][0], [Trial(*split[1:]) for split in splits])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ReidError(f"{path} is not a split file for these images: it fails at {error}.") from error


def listed_test_identities(folder: Folder, name: str) -> list[set[str]] | None:
    path = _beside(folder, name)
    if path is None:
        return None
    try:
        return [{str(int(person)) for person in split["test"]} for split in json.loads(read_text(path))]
    except (ValueError, LookupError, TypeError) as error:
        raise ReidError(f"{path} should list the test identities of each split: it fails at {error}.") from error
