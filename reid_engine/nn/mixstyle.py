"""Cross-domain MixStyle (Zhou et al., ICLR 2021), which the MixNorm paper compares against."""

import numpy as np
import torch
from torch import Tensor, nn

from reid_engine.nn.domains import current_domains
from reid_engine.nn.instance_norms import restyle, spatial_moments


def partners_from_other_domains(labels: Tensor) -> Tensor:
    return torch.multinomial((labels[:, None] != labels).float(), 1)[:, 0]


class MixStyle(nn.Module):
    """Blends each image's channel means and deviations with those of an image from another domain."""

    def __init__(self, chance: float = 0.5, concentration: float = 0.1) -> None:
        super().__init__()
        self.chance = chance
        self.concentration = concentration

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training:
            return maps
        domains = current_domains(self)
        if len(domains.present) < 2 or torch.rand(()) >= self.chance:
            return maps
        partners = partners_from_other_domains(torch.from_numpy(domains.labels.astype(np.int64))).to(maps.device)
        share = torch.distributions.Beta(self.concentration, self.concentration).sample((len(maps), 1)).to(maps.device)
        mean, deviation = spatial_moments(maps.detach(), 1e-6)
        return restyle(
            maps, mean, deviation, mean[partners].lerp(mean, share), deviation[partners].lerp(deviation, share)
        )
