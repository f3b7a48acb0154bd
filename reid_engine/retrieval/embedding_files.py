"""Embeddings and their metadata, in files that NumPy and pandas open."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from reid_engine.data.records import SPLITS, Dataset
from reid_engine.errors import ReidError
from reid_engine.files import atomic_writer, new_file, write_atomically
from reid_engine.models.model import Model
from reid_engine.retrieval.embeddings import embed_records
from reid_engine.tables import to_csv

FORMAT = 1


class Written(NamedTuple):
    vectors: str
    table: str
    rows: int
    width: int


def write_embeddings(model: Model, dataset: Dataset, out: str | Path, split: str = "all") -> Written:
    """`out` holds the array `embeddings` and the table's columns. The table also goes beside it as CSV."""
    records = dataset.split(split)
    if not records:
        raise ReidError(f"{dataset.name} has no {split} images.")
    path = new_file(out if str(out).endswith(".npz") else f"{out}.npz")
    table_path = new_file(path.with_suffix(".csv"))
    split_of = {record.path: name for name in SPLITS for record in dataset.split(name)} if split == "all" else {}
    columns = {
        "path": [record.path for record in records],
        "person_id": [record.person or "" for record in records],
        "camera_id": [record.camera or "" for record in records],
        "split": [split_of.get(record.path, "") if split == "all" else split for record in records],
    }
    about = {"model": model.name, "metric": model.spec.metric, "statistics": model.describe_statistics(dataset)}
    arrays = {name: np.array(values) for name, values in (columns | about | {"format": FORMAT}).items()}
    vectors = embed_records(model, dataset, records)
    with atomic_writer(path) as file:
        np.savez(file, allow_pickle=False, embeddings=vectors, **arrays)
    write_atomically(table_path, to_csv(pd.DataFrame(columns)))
    return Written(str(path), str(table_path), *vectors.shape)
