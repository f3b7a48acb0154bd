"""Seeded inputs that both sides of a row build alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Image = tuple[str, int, int]
"""A path, a person and a camera."""
SIZE = (256, 128)
_FACTORS, _CHUNK = 128, 2**14


class Embeddings(NamedTuple):
    vectors: Vectors
    people: NDArray[np.int64]
    cameras: NDArray[np.int64]

    def take(self, rows: slice) -> "Embeddings":
        return Embeddings(self.vectors[rows], self.people[rows], self.cameras[rows])


def embeddings(count: int, width: int, people: int) -> Embeddings:
    """Of unit length and shaped like a model's: people, cameras and poses in a few strong directions, and noise."""
    generator = np.random.default_rng(0)

    def normal(*shape: int) -> Vectors:
        return generator.standard_normal(shape, np.float32)

    person, camera = generator.integers(people, size=count), generator.integers(6, size=count)
    mixing = normal(_FACTORS, width) * np.arange(1, _FACTORS + 1, dtype=np.float32)[:, None] ** -0.35
    looks, views = normal(people, _FACTORS), 0.3 * normal(6, _FACTORS)
    vectors = np.empty((count, width), np.float32)
    for start in range(0, count, _CHUNK):
        rows = slice(start, start + _CHUNK)
        factors = looks[person[rows]] + views[camera[rows]]
        part = (factors + 1.1 * normal(*factors.shape)) @ mixing + normal(len(factors), width)
        vectors[rows] = part / np.linalg.norm(part, axis=1, keepdims=True)
    return Embeddings(vectors, person, camera)


def query_and_gallery(queries: int, gallery: int, width: int) -> tuple[Embeddings, Embeddings]:
    both = embeddings(queries + gallery, width, gallery // 21)
    return both.take(slice(queries)), both.take(slice(queries, None))
