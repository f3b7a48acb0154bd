"""Flat folders whose file names carry the labels: CUHK01, WARD and the CUHK-SYSU crops."""

import re

from reid_engine.data.folders import Folder, number
from reid_engine.data.records import Dataset, Record, Trial
from reid_engine.data.splits import split_in_half

_CUHK01 = re.compile(r"(?!0000)([0-9]{4})00([1-4])\.")
_WARD = re.compile(r"(?!0000)([0-9]{4})000([1-3])[0-9]{4}\.")
_CUHK_SYSU = re.compile(r"p([0-9]+)_s[0-9]+_", re.IGNORECASE)


def _holds_people(folder: Folder, pattern: re.Pattern[str]) -> bool:
    """With one identity in its names, it is a person's folder inside some other dataset."""
    identities = {match[1] for match in map(pattern.match, folder.image_names) if match}
    return len(identities) > 1 and folder.mostly_named(pattern)


def read_cuhk01(folder: Folder) -> Dataset | None:
    if not _holds_people(folder, _CUHK01):
        return None
    named = folder.parse_names(_CUHK01, "0001003.png (person 1, shot 3)")
    records = [Record(path, number(match[1]), "1" if int(match[2]) <= 2 else "2") for path, match in named]
    return split_in_half(folder.path, "CUHK01", records)


def read_ward(folder: Folder) -> Dataset | None:
    if not _holds_people(folder, _WARD):
        return None
    named = folder.parse_names(_WARD, "000100020003.png (person 1, camera 2, shot 3)")
    return split_in_half(folder.path, "WARD", [Record(path, number(match[1]), match[2]) for path, match in named])


def read_cuhk_sysu(folder: Folder) -> Dataset | None:
    if not _holds_people(folder, _CUHK_SYSU):
        return None
    named = folder.parse_names(_CUHK_SYSU, "p11422_s16929_1.jpg (person 11422)")
    records = [Record(path, number(match[1])) for path, match in named]
    return Dataset(folder.path, "CUHK-SYSU", records, [Trial([], [])], "for training only")
