"""From feature maps to one full-precision vector an image."""

import torch
from torch import Tensor, nn


class AveragePool(nn.Module):
    """With several stripes, the means of each horizontal band are joined, top first."""

    def __init__(self, stripes: int = 1) -> None:
        super().__init__()
        self.stripes = stripes

    def forward(self, maps: Tensor) -> Tensor:
        precision = torch.promote_types(maps.dtype, torch.float32)
        return torch.cat([band.mean((2, 3), dtype=precision) for band in maps.tensor_split(self.stripes, 2)], 1)


class GeneralisedMeanPool(AveragePool):
    """GeM (Radenović et al.), with a learnt power that starts at 3."""

    def __init__(self, stripes: int = 1) -> None:
        super().__init__(stripes)
        self.power = nn.Parameter(torch.tensor([3.0]))

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.float().clamp(min=1e-6).pow(self.power)).pow(1 / self.power)
