"""MEFE's experts: shared convolutions, and one copy of each normalisation layer for each domain."""

import copy

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from reid_engine.nn.domains import current_domains, replace_modules
from reid_engine.nn.instance_norms import IBN, MIBN


class DomainExperts(nn.ModuleList):
    """Sends each row to the layer whose number is its domain label.

    The experts are separate modules, so an idle one gets no gradient and weight decay leaves it alone.
    """

    def forward(self, batch: Tensor) -> Tensor:
        domains = current_domains(self)
        parts = zip(domains.present, domains.split(batch), strict=True)
        return domains.join([self[domain](rows) for domain, rows in parts])


def convert_to_experts(network: nn.Module, domains: int) -> nn.Module:
    """Replaces each normalisation layer in place with `domains` equal, independent copies."""

    def converted(name: str, layer: nn.Module) -> nn.Module | None:
        if isinstance(layer, _BatchNorm | IBN | MIBN):
            return DomainExperts(copy.deepcopy(layer) for _ in range(domains))
        return None

    return replace_modules(network, converted)
