"""CUHK03 under the new protocol: the folder release, or extracted images with the protocol files."""

from dataclasses import replace

import numpy as np

from reid_engine.data.folders import Folder
from reid_engine.data.layouts import market
from reid_engine.data.layouts.matlab import read_variables
from reid_engine.data.records import Dataset, Record, Trial
from reid_engine.errors import ReidError


def read(folder: Folder) -> Dataset | None:
    return _read_boxes(folder, "detected") or read_labeled(folder)


def read_labeled(folder: Folder) -> Dataset | None:
    return _read_boxes(folder, "labeled")


def _read_boxes(folder: Folder, boxes: str) -> Dataset | None:
    layout = f"CUHK03-NP {boxes}"
    release = folder.child(boxes)
    if release and (dataset := market.read(release)):
        return replace(dataset, layout=layout)
    images = folder.child(f"images_{boxes}")
    if images is None:
        return None
    protocol_name = f"cuhk03_new_protocol_config_{boxes}.mat"
    protocol = folder.file(protocol_name)
    if protocol is None:
        raise ReidError(f"{folder.path} looks like CUHK03, but {protocol_name} is missing.")
    names, labels, views, *rows = read_variables(
        protocol, "filelist", "labels", "camId", "train_idx", "query_idx", "gallery_idx"
    )
    records = [
        Record(str(images.path / name), str(label), str(view))
        for name, label, view in zip(names, labels, views, strict=True)
    ]
    train, query, gallery = ([records[int(row) - 1] for row in np.atleast_1d(split)] for split in rows)
    return Dataset(folder.path, layout, train, [Trial(query, gallery)])
