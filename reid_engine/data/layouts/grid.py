"""GRID: 250 pairs and 775 distractors, in ten published trials."""

import re

import numpy as np

from reid_engine.data.folders import Folder, number
from reid_engine.data.layouts.matlab import read_variables
from reid_engine.data.layouts.split_files import honour_path_lists
from reid_engine.data.records import Dataset, Record, Trial

_NAME = re.compile(r"([0-9]+)_([0-9]+)_")


def _parse(folder: Folder) -> list[Record]:
    return [
        Record(path, number(match[1]) if int(match[1]) else None, number(match[2]), distractor=not int(match[1]))
        for path, match in folder.parse_names(_NAME, "0001_1_25004_107_32_106_221.jpeg (person 1, camera 1)")
    ]


def read(folder: Folder) -> Dataset | None:
    probe_folder, gallery_folder = folder.child("probe"), folder.child("gallery")
    partitions = folder.file("features_and_partitions.mat")
    if not (probe_folder and gallery_folder and partitions):
        return None
    probe, gallery = _parse(probe_folder), _parse(gallery_folder)
    (published,) = read_variables(partitions, "trainIdxAll")
    # Each trial is a struct whose third field lists the training identities.
    trained = [{str(int(person)) for person in np.ravel(list(trial.values())[2])} for trial in published]
    trials = [Trial(*([r for r in view if r.person not in held] for view in (probe, gallery))) for held in trained]
    train = [record for record in probe + gallery if record.person in trained[0]]
    rule = f"its {len(trials)} published trials"
    return honour_path_lists(
        folder, Dataset(folder.path, "GRID", train, trials, rule, fixed_split=False, spare=probe + gallery)
    )
