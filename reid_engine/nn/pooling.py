"""From feature maps to one full-precision vector an image."""

import torch
from torch import Tensor, nn


class AveragePool(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3), dtype=torch.promote_types(maps.dtype, torch.float32))


class GeneralisedMeanPool(nn.Module):
    """GeM (Radenović et al.), with a learnt power that starts at 3."""

    def __init__(self) -> None:
        super().__init__()
        self.power = nn.Parameter(torch.tensor([3.0]))

    def forward(self, maps: Tensor) -> Tensor:
        return maps.float().clamp(min=1e-6).pow(self.power).mean((2, 3)).pow(1 / self.power)
