"""CUHK02: five camera pairs, each of which numbers its people from the start."""

import re

from reid_engine.data.folders import Folder, number
from reid_engine.data.records import Dataset, Record, Trial

_NAME = re.compile(r"([0-9]+)_")


def read(folder: Folder) -> Dataset | None:
    views = {
        (pair.path.name.upper(), view): images
        for pair in folder.folders
        if re.fullmatch(r"p[1-5]", pair.path.name, re.IGNORECASE)
        for view in ("cam1", "cam2")
        if (images := pair.child(view)) and images.mostly_named(_NAME)
    }
    if not views:
        return None
    records = {
        (pair, view): [
            Record(path, f"{pair} {number(match[1])}", f"{pair} {view}")
            for path, match in images.parse_names(_NAME, "001_00005.png (person 1)")
        ]
        for (pair, view), images in views.items()
    }
    trial = Trial(records.pop(("P5", "cam1"), []), records.pop(("P5", "cam2"), []))
    train = [record for view in records.values() for record in view]
    return Dataset(folder.path, "CUHK02", train, [trial], "pair P5 is the test set", fixed_split=False)
