"""Batches of P identities x K images."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]


class IdentitySampler:
    """Draws from a pool of rows by their labels. Rows labelled -1 are never drawn."""

    def __init__(self, rows: Rows, labels: Rows) -> None:
        rows, labels = rows[labels >= 0], labels[labels >= 0]
        order = np.argsort(labels, kind="stable")
        starts = np.unique(labels[order], return_index=True)[1]
        self._rows_of_identity: Sequence[Rows] = np.split(rows[order], starts[1:]) if len(rows) else []

    @property
    def identities(self) -> int:
        return len(self._rows_of_identity)

    def some_of_each(self, most: int) -> Rows:
        """Up to `most` evenly spread rows of each identity."""
        return np.concatenate([rows[:: -(-len(rows) // most)] for rows in self._rows_of_identity])

    def draw(self, generator: np.random.Generator, identities: int, images: int) -> Rows:
        """Exactly `images` rows for each identity. One with fewer repeats them, each as evenly as possible."""
        chosen = generator.choice(self.identities, identities, replace=False)
        return np.concatenate([np.resize(generator.permutation(self._rows_of_identity[i]), images) for i in chosen])
