"""VIPeR and PRID2011: one image a person from each of two cameras, scored over ten trials."""

import re

from reid_engine.data.folders import Folder, number
from reid_engine.data.layouts.split_files import honour_path_lists, listed_test_identities
from reid_engine.data.records import Dataset, Record, Trial, natural_key, people
from reid_engine.data.splits import TRIALS, random_halves

_VIPER = re.compile(r"([0-9]+)_")
_PRID = re.compile(r"person_([0-9]+)\.", re.IGNORECASE)
_PRID_SHARED = 200
_PRID_SPLITS = "splits_single_shot.json"


def _views(folder: Folder, pattern: re.Pattern[str], like: str) -> list[list[Record]] | None:
    first, second = folder.child("cam_a"), folder.child("cam_b")
    if not (first and second and first.mostly_named(pattern)):
        return None
    return [
        [Record(path, number(match[1]), camera) for path, match in view.parse_names(pattern, like)]
        for camera, view in (("A", first), ("B", second))
    ]


def _dataset(
    folder: Folder, layout: str, views: list[list[Record]], tests: list[set[str]] | None = None, source: str = ""
) -> Dataset:
    first, second = views
    shared = set(people(first)) & set(people(second))
    rule = f"the {len(tests)} trials of {source}" if tests else f"{TRIALS} seeded trials, camera A as the query"
    tests = tests or list(random_halves(sorted(shared, key=natural_key), TRIALS))
    trials = [
        Trial([r for r in first if r.person in test], [r for r in second if r.person in test or r.person not in shared])
        for test in tests
    ]
    train = [record for record in first + second if record.person in shared and record.person not in tests[0]]
    return Dataset(folder.path, layout, train, trials, rule, fixed_split=False, spare=first + second)


def read_viper(folder: Folder) -> Dataset | None:
    views = _views(folder, _VIPER, "000_45.bmp (person 0)")
    return honour_path_lists(folder, _dataset(folder, "VIPeR", views)) if views else None


def read_prid(folder: Folder) -> Dataset | None:
    views = _views(folder, _PRID, "person_0001.png")
    if views is None:
        return None
    # Past the shared numbers, the same number is a different person in each camera.
    views = [
        [r if int(r.person or 0) <= _PRID_SHARED else r._replace(person=f"{r.camera}{r.person}") for r in view]
        for view in views
    ]
    return _dataset(folder, "PRID2011", views, listed_test_identities(folder, _PRID_SPLITS), _PRID_SPLITS)
