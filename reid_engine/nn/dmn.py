"""Domain-aware mix-normalisation (DMN): Algorithm 1 of the MixNorm paper."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from reid_engine.nn.domains import BatchDomains, current_domains, replace_modules
from reid_engine.nn.grouped_norm import grouped_batch_norm

Partition = tuple[tuple[int, ...], ...]
TWO_DOMAIN_WARNING = (
    "With two domains DMN always normalises each alone, so nothing is random. Set max_group to 2 to mix them."
)


@dataclass(frozen=True)
class Grouping:
    """How a layer draws its groups of domains."""

    max_group: int | None = None
    """The largest group. By default one less than the number of domains."""
    fixed_group: int | None = None
    """Always this size instead of a random one."""
    shared: bool = False
    """One draw for all layers of a forward pass."""

    def sizes(self, domains: int) -> range:
        """The group sizes that are equally likely."""
        largest = min(self.fixed_group or self.max_group or max(domains - 1, 1), domains)
        return range(largest if self.fixed_group else 1, largest + 1)

    def draw(self, domains: list[int], generator: torch.Generator | None = None) -> Partition:
        """Uses PyTorch's CPU generator, so `torch.manual_seed` fixes it and the GPU is never waited for."""
        sizes = self.sizes(len(domains))
        size = sizes[int(torch.randint(len(sizes), (), generator=generator, device="cpu"))]
        shuffled = [
            domains[index] for index in torch.randperm(len(domains), generator=generator, device="cpu").tolist()
        ]
        return tuple(tuple(sorted(shuffled[start : start + size])) for start in range(0, len(domains), size))


class DomainMixNorm(_BatchNorm):
    """Batch normalisation that, in training, takes its statistics from random groups of domains.

    Takes N x C x ... inputs inside `batch_domains(labels)`. Each group updates the one pair of running
    statistics in turn. In evaluation it is stock batch normalisation, with the same state dict.
    """

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1, grouping: Grouping | None = None
    ) -> None:
        super().__init__(num_features, eps, momentum)
        self.grouping = grouping or Grouping()
        self.forced_partition: Partition | None = None
        self.last_partition: Partition | None = None

    def _check_input_dim(self, input: Tensor) -> None:
        if input.dim() < 2:
            raise ValueError(f"expected at least 2 dimensions, got {input.dim()}")

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return super().forward(input)
        domains = current_domains(self)
        self.last_partition = partition = self._partition(domains)
        groups = [[domains.present.index(domain) for domain in group] for group in partition]
        return domains.unsort(grouped_batch_norm(self, domains.sort(input), domains.sizes, groups))

    def _partition(self, domains: BatchDomains) -> Partition:
        if self.forced_partition:
            if sorted(domain for group in self.forced_partition for domain in group) != domains.present:
                raise ValueError(f"{self.forced_partition} is not a partition of the domains {domains.present}")
            return self.forced_partition
        if len(domains.present) == 2 and not (self.grouping.max_group or self.grouping.fixed_group):
            warnings.warn(TWO_DOMAIN_WARNING, stacklevel=1)
        drawn = self.grouping.draw(domains.present)
        return domains.shared.setdefault(self.grouping, drawn) if self.grouping.shared else drawn


def convert_to_dmn(
    network: nn.Module, grouping: Grouping | None = None, where: Callable[[str], bool] = lambda name: True
) -> nn.Module:
    """Replaces batch normalisation layers with DMN in place. The parameters stay the same objects."""

    def converted(name: str, layer: nn.Module) -> nn.Module | None:
        if not (isinstance(layer, _BatchNorm) and where(name)):
            return None
        dmn = DomainMixNorm(layer.num_features, layer.eps, layer.momentum, grouping)
        for kept in ("affine", "track_running_stats", "training", *dmn._parameters, *dmn._buffers):
            setattr(dmn, kept, getattr(layer, kept))
        return dmn

    return replace_modules(network, converted)
