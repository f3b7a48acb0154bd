"""Layers that normalise each image by itself: IBN (Pan et al.), and MEFE's MIBN and DSI."""

from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

StyleMode = Literal["off", "domain", "domain_keep_affine"]
EPS = 1e-5


def _full_precision(maps: Tensor) -> torch.dtype:
    return torch.promote_types(maps.dtype, torch.float32)


def _per_map(values: Tensor) -> Tensor:
    return values[..., None, None]


def spatial_moments(maps: Tensor, eps: float = EPS) -> tuple[Tensor, Tensor]:
    """Each image's mean and deviation by channel, N x C in full precision."""
    mean, deviation = _SpatialMoments.apply(maps, eps)
    return mean, deviation


class _SpatialMoments(torch.autograd.Function):
    """By hand, because autograd would keep several full-precision copies of the maps."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, eps: float) -> tuple[Tensor, Tensor]:
        centred = maps.to(_full_precision(maps), copy=True)
        mean = centred.mean((2, 3))
        deviation = centred.sub_(_per_map(mean)).square_().mean((2, 3)).add_(eps).sqrt_()
        ctx.save_for_backward(maps, mean, deviation)
        return mean, deviation

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_mean: Tensor, of_deviation: Tensor) -> tuple[Tensor, None]:
        maps, mean, deviation = ctx.saved_tensors
        area = maps.shape[2] * maps.shape[3]
        slope = of_deviation / (deviation * area)
        return torch.addcmul(_per_map(of_mean / area - slope * mean), maps, _per_map(slope)).to(maps.dtype), None


def restyle(maps: Tensor, mean: Tensor, deviation: Tensor, new_mean: Tensor, new_deviation: Tensor) -> Tensor:
    """AdaIN: moves maps that have the first moments to the new ones."""
    scale = new_deviation / deviation
    return torch.addcmul(_per_map(new_mean - mean * scale), maps, _per_map(scale)).to(maps.dtype)


class InstanceNorm(nn.Module):
    """Affine instance normalisation that, unlike the stock layer, keeps channels last."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, maps: Tensor) -> Tensor:
        return restyle(maps, *spatial_moments(maps), self.bias, self.weight)


class DomainStyle(nn.Module):
    """DSI (MEFE, section 3.2.2): instance normalisation that gives every image its domain's mean style.

    One instance serves one domain. The style is the batch's mean of each image's moments in training, and
    a running value in evaluation. It replaces the affine, or with `keep_affine` follows it.
    """

    running_mean: Tensor
    running_deviation: Tensor

    def __init__(self, channels: int, keep_affine: bool = False, momentum: float = 0.1) -> None:
        super().__init__()
        self.momentum = momentum
        self.weight = nn.Parameter(torch.ones(channels)) if keep_affine else None
        self.bias = nn.Parameter(torch.zeros(channels)) if keep_affine else None
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_deviation", torch.ones(channels))

    def forward(self, maps: Tensor) -> Tensor:
        mean, deviation = spatial_moments(maps)
        style_mean, style_deviation = self.running_mean, self.running_deviation
        if self.training:
            style_mean, style_deviation = mean.mean(0), deviation.mean(0)
            self.running_mean.lerp_(style_mean.detach(), self.momentum)
            self.running_deviation.lerp_(style_deviation.detach(), self.momentum)
        if self.weight is not None and self.bias is not None:
            style_mean, style_deviation = style_mean + style_deviation * self.bias, style_deviation * self.weight
        return restyle(maps, mean, deviation, style_mean, style_deviation)


class IBN(nn.Module):
    """Instance normalisation on the first half of the channels, batch normalisation on the rest.

    The attribute names are IBN-Net's, so that its weights load.
    """

    def __init__(self, channels: int, style: StyleMode = "off") -> None:
        super().__init__()
        self.halves = [channels // 2, channels - channels // 2]
        first = self.halves[0]
        self.IN = InstanceNorm(first) if style == "off" else DomainStyle(first, style == "domain_keep_affine")
        self.BN = nn.BatchNorm2d(self.halves[1])

    def forward(self, maps: Tensor) -> Tensor:
        layout = torch.contiguous_format if maps.is_contiguous() else torch.channels_last
        first, second = (half.contiguous(memory_format=layout) for half in maps.split(self.halves, 1))
        return torch.cat([self.IN(first), self.BN(second)], 1)


class MIBN(nn.Module):
    """MEFE, section 3.2.1: an IBN branch plus a BN branch, halved so that pretrained weights keep their scale."""

    def __init__(self, channels: int, style: StyleMode = "off") -> None:
        super().__init__()
        self.ibn = IBN(channels, style)
        self.bn = nn.BatchNorm2d(channels)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.lerp(self.ibn(maps), self.bn(maps), 0.5)


@torch.no_grad()
def start_from(layer: nn.Module, pretrained: dict[str, Tensor]) -> None:
    """Fills an IBN or MIBN layer from the state of a BN layer of the same width."""
    if isinstance(layer, MIBN):
        layer.bn.load_state_dict(pretrained, strict=False)
        layer = layer.ibn
    assert isinstance(layer, IBN)
    half = layer.halves[0]
    for name, tensor in layer.IN.named_parameters():
        tensor.copy_(pretrained[name][:half])
    for name in ("weight", "bias", "running_mean", "running_var"):
        getattr(layer.BN, name).copy_(pretrained[name][half:])
