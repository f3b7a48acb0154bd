"""Telling layers deep inside a network which domain each row of the batch comes from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from reid_engine.errors import ReidError

DomainLabels = Tensor | NDArray[np.int64] | Sequence[int]


class BatchDomains:
    """The labels stay on the host, so that no layer waits for the GPU to read them."""

    def __init__(self, labels: DomainLabels) -> None:
        self.labels = np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels)
        if self.labels.ndim != 1 or self.labels.dtype.kind not in "iu":
            raise ReidError("Domain labels must be whole numbers, one for each row of the batch.")
        present, sizes = np.unique(self.labels, return_counts=True)
        self.present: list[int] = present.tolist()
        self.sizes: list[int] = sizes.tolist()
        self._order = None if (np.diff(self.labels) >= 0).all() else np.argsort(self.labels, kind="stable")
        self.shared: dict[object, Any] = {}
        """Draws that the layers of this one forward pass have in common."""

    def sort(self, batch: Tensor) -> Tensor:
        """The rows by domain: `sizes[i]` of them from `present[i]`. Free when they already are."""
        if len(batch) != len(self.labels):
            raise ReidError(f"The batch has {len(batch)} rows, but batch_domains got {len(self.labels)} labels.")
        return batch if self._order is None else batch[torch.from_numpy(self._order)]

    def unsort(self, batch: Tensor) -> Tensor:
        return batch if self._order is None else batch[torch.from_numpy(np.argsort(self._order))]

    def split(self, batch: Tensor) -> Sequence[Tensor]:
        return self.sort(batch).split(self.sizes)

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        return self.unsort(parts[0] if len(parts) == 1 else torch.cat(list(parts)))


_current: ContextVar[BatchDomains | None] = ContextVar("batch_domains", default=None)


@contextmanager
def batch_domains(labels: DomainLabels) -> Iterator[None]:
    """Wrap a forward pass in this, with one domain number for each row of the batch."""
    token = _current.set(BatchDomains(labels))
    try:
        yield
    finally:
        _current.reset(token)


def current_domains(layer: nn.Module) -> BatchDomains:
    if domains := _current.get():
        return domains
    raise ReidError(
        f"{type(layer).__name__} needs domain labels. Call the network inside `with batch_domains(labels)`."
    )


def replace_modules(root: nn.Module, replacement: Callable[[str, nn.Module], nn.Module | None]) -> nn.Module:
    """Swaps in place each module for which `replacement(name, module)` gives one, and does not look inside it."""

    def visit(name: str, module: nn.Module) -> nn.Module:
        if (new := replacement(name, module)) is not None:
            return new
        for child_name, child in list(module.named_children()):
            setattr(module, child_name, visit(f"{name}.{child_name}".lstrip("."), child))
        return module

    return visit("", root)
