"""The graph-based relation module (GBR): equations 2 to 7 of the MEFE paper."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from reid_engine.nn.domains import current_domains

SLOPE = 0.2
USEFUL_EDGES = (0.01, 0.99)
"""Outside this range, Gaussian edges cut the graph or are as good as constant."""
Edge = Literal["gaussian", "constant"]


class GraphRelation(nn.Module):
    """Attention between domain centres, then a convolution from each centre to its images, added to the input.

    Takes N x C features. Centres are batch means in training and running means in evaluation, and edges are
    normalised by row, so an image's output in evaluation does not depend on the rest of its batch.
    """

    running_centres: Tensor
    running_edge: Tensor

    def __init__(
        self, width: int, domains: int, attention: bool = True, edge: Edge = "gaussian", sigma: float = 2.0
    ) -> None:
        super().__init__()
        self.edge, self.sigma, self.momentum = edge, sigma, 0.1
        self.only_domain: int | None = None
        """When set, every row belongs to this domain and no labels are needed."""
        self.first = nn.Linear(width, width, bias=False)
        self.second = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.second.weight)
        self.attention = nn.Parameter(torch.zeros(2, width)) if attention else None
        self.register_buffer("running_centres", torch.zeros(domains, width))
        self.register_buffer("running_edge", torch.ones(domains))

    def attention_weights(self, centres: Tensor) -> Tensor:
        """D x D: how much the centre of each row listens to the centre of each column."""
        return self._attend(self.first(centres))

    def _attend(self, projected: Tensor) -> Tensor:
        if self.attention is None:
            return projected.new_full((len(projected), len(projected)), 1 / len(projected))
        listener, speaker = self.attention @ projected.T
        return leaky_relu(listener[:, None] + speaker, SLOPE).softmax(1)

    def edge_weights(self, features: Tensor, centre: Tensor) -> Tensor:
        """N x 1, from the unsquared Euclidean distance as equation 5 has it."""
        if self.edge == "constant":
            return torch.ones_like(features[:, :1])
        return torch.exp(-(features - centre).detach().norm(dim=1, keepdim=True) / (2 * self.sigma**2))

    def forward(self, features: Tensor) -> Tensor:
        if self.only_domain is not None:
            return self._fuse({self.only_domain: features})[0]
        domains = current_domains(self)
        return domains.join(self._fuse(dict(zip(domains.present, domains.split(features), strict=True))))

    def _fuse(self, by_domain: dict[int, Tensor]) -> list[Tensor]:
        centres = torch.stack(
            [
                by_domain[domain].mean(0) if self.training and domain in by_domain else running
                for domain, running in enumerate(self.running_centres)
            ]
        )
        projected = self.first(centres)
        messages = leaky_relu(self._attend(projected) @ projected, SLOPE)
        fused = []
        for domain, features in by_domain.items():
            edges = self.edge_weights(features, centres[domain])
            mixed = (leaky_relu(self.first(features), SLOPE) + edges * messages[domain]) / (1 + edges)
            fused.append(features + leaky_relu(self.second(mixed), SLOPE))
            if self.training:
                self.running_centres[domain].lerp_(centres[domain].detach(), self.momentum)
                self.running_edge[domain].lerp_(edges.mean(), self.momentum)
        return fused
