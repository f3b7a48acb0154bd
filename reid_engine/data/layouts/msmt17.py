"""MSMT17 V1 and V2, from their four list files."""

import os
import re
from pathlib import Path

from reid_engine.data.folders import Folder, number
from reid_engine.data.records import Dataset, Record, Trial
from reid_engine.data.text import read_text
from reid_engine.errors import ReidError

_VERSIONS = {"V1": ("train", "test"), "V2": ("mask_train_v2", "mask_test_v2")}
_LINE = re.compile(r"(.*?[0-9]+_[0-9]+_([0-9]+)_[^/\\]*?)[\s,;]+([0-9]+)")


def read(folder: Folder) -> Dataset | None:
    folder = folder.child("msmt17_v1", "msmt17_v2") or folder
    if not folder.file("list_train.txt"):
        return None
    for version, names in _VERSIONS.items():
        train, test = map(folder.child, names)
        if train and test:
            # Both halves number their people from 0.
            seen = [
                record._replace(person=f"train {record.person}")
                for name in ("train", "val")
                for record in _listed(folder, name, train.path)
            ]
            trial = Trial(_listed(folder, "query", test.path), _listed(folder, "gallery", test.path))
            return Dataset(folder.path, f"MSMT17 {version}", seen, [trial])
    return None


def _listed(folder: Folder, name: str, images: Path) -> list[Record]:
    path = folder.file(f"list_{name}.txt")
    if path is None:
        raise ReidError(f"{folder.path} looks like MSMT17, but list_{name}.txt is missing.")
    records = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if match := _LINE.fullmatch(line.strip()):
            records.append(
                Record(os.path.join(images, match[1].replace("\\", "/")), number(match[3]), number(match[2]))
            )
        elif line.strip():
            raise ReidError(f"Line {line_number} of {path} should hold an MSMT17 image path and an identity number.")
    return records
