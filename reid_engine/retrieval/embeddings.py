"""Embedding a dataset's images once. Every score and view reads from here."""

import hashlib
import threading
import uuid
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reid_engine import cache
from reid_engine.data.records import Dataset, Record
from reid_engine.files import digest, stamp
from reid_engine.models.inference import Vectors
from reid_engine.models.model import Model, Statistics

# Raise this when a change to decoding or inference alters embeddings.
EMBEDDING_VERSION = 1
_SHARD_IMAGES = 2048
_embedding_into: dict[Path, threading.Lock] = defaultdict(threading.Lock)


def _image_key(record: Record, statistics: Statistics) -> bytes:
    return hashlib.md5(ascii((record.path, stamp(record.path), *statistics)).encode(), usedforsecurity=False).digest()


def embed_records(model: Model, dataset: Dataset, records: Sequence[Record]) -> Vectors:
    """A raw embedding for each record. Only images that are new or changed are computed."""
    folder = cache.cache_folder() / digest(EMBEDDING_VERSION, model.digest, model.precision, model.device.type)
    with _embedding_into[folder]:  # a second thread that wants the same images finds them cached
        return _read_or_embed(folder, model, records, model.statistics_for(dataset, [r.camera for r in records]))


def _read_or_embed(folder: Path, model: Model, records: Sequence[Record], statistics: list[Statistics]) -> Vectors:
    keys = list(map(_image_key, records, statistics))
    missing: dict[bytes, list[int]] = {}
    for row, key in enumerate(keys):
        missing.setdefault(key, []).append(row)
    vectors = np.empty((len(records), model.width), np.float32)
    for shard in folder.glob("*.npz"):
        if missing:
            _take_from(shard, missing, vectors)
    todo = [rows[0] for rows in missing.values()]
    unsaved: list[int] = []
    try:
        for done, chunk in model.embed_in_chunks([records[r].path for r in todo], [statistics[r] for r in todo]):
            rows = [todo[index] for index in done]
            vectors[rows] = chunk
            unsaved += rows
            if len(unsaved) >= _SHARD_IMAGES:
                _save(folder, keys, vectors, unsaved)
    finally:
        _save(folder, keys, vectors, unsaved)
    for first, *repeats in missing.values():
        if repeats:
            vectors[repeats] = vectors[first]
    return vectors


def _take_from(shard: Path, missing: dict[bytes, list[int]], vectors: Vectors) -> None:
    index = cache.read(shard, "keys")
    hits = [(place, key) for place, key in enumerate(index["keys"].tolist() if index else []) if key in missing]
    if hits and (stored := cache.read(shard, "vectors")):
        for place, key in hits:
            for row in missing.pop(key):
                vectors[row] = stored["vectors"][place]
        cache.mark_used(shard)


def _save(folder: Path, keys: list[bytes], vectors: Vectors, rows: list[int]) -> None:
    if rows:
        shard = {"keys": np.array([keys[row] for row in rows], "V16"), "vectors": vectors[rows]}
        cache.write(folder / f"{uuid.uuid4().hex}.npz", shard)
        rows.clear()
