"""ResNets under torchvision's tensor names, with the stem and stride choices of re-identification."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from torch import Tensor, nn

Stem = Literal["standard", "no_relu", "ceil_pool"]
NormMaker = Callable[[int], nn.Module]


class Shape(NamedTuple):
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    bottleneck: bool


SHAPES = {
    "tiny": Shape((32, 64, 96, 160), (1, 1, 1, 1), bottleneck=False),
    "resnet18": Shape((64, 128, 256, 512), (2, 2, 2, 2), bottleneck=False),
    "resnet50": Shape((64, 128, 256, 512), (3, 4, 6, 3), bottleneck=True),
}


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool, first_norm: NormMaker) -> None:
        super().__init__()
        self.bottleneck = bottleneck
        self.outputs = 4 * width if bottleneck else width
        self.conv1 = _convolution(inputs, width, 1) if bottleneck else _convolution(inputs, width, 3, stride)
        self.bn1 = first_norm(width)
        self.conv2 = _convolution(width, width, 3, stride if bottleneck else 1)
        self.bn2 = nn.BatchNorm2d(width)
        if bottleneck:
            self.conv3 = _convolution(width, self.outputs, 1)
            self.bn3 = nn.BatchNorm2d(self.outputs)
        self.downsample = nn.Sequential()
        if stride != 1 or inputs != self.outputs:
            self.downsample = nn.Sequential(_convolution(inputs, self.outputs, 1, stride), nn.BatchNorm2d(self.outputs))

    def forward(self, maps: Tensor) -> Tensor:
        residual: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu_()))
        if self.bottleneck:
            residual = self.bn3(self.conv3(residual.relu_()))
        return residual.add_(self.downsample(maps)).relu_()


class ResNet(nn.Module):
    """`first_norm` makes the first normalisation layer of each block in stages 1 to 3, as in IBN-Net-a."""

    stage_names = ("layer1", "layer2", "layer3", "layer4")

    def __init__(
        self, shape: Shape, last_stride: int = 1, stem: Stem = "standard", first_norm: NormMaker = nn.BatchNorm2d
    ) -> None:
        super().__init__()
        self.width = shape.widths[0]
        self.stem_relu = stem != "no_relu"
        self.conv1 = _convolution(3, self.width, 7, 2)
        self.bn1 = nn.BatchNorm2d(self.width)
        self.maxpool = nn.MaxPool2d(3, 2, ceil_mode=True) if stem == "ceil_pool" else nn.MaxPool2d(3, 2, 1)
        stages = zip(self.stage_names, shape.widths, shape.depths, (1, 2, 2, last_stride), strict=True)
        for name, width, depth, stride in stages:
            norm = nn.BatchNorm2d if name == "layer4" else first_norm
            blocks = []
            for index in range(depth):
                blocks.append(Block(self.width, width, 1 if index else stride, shape.bottleneck, norm))
                self.width = blocks[-1].outputs
            self.add_module(name, nn.Sequential(*blocks))

    def forward(self, images: Tensor) -> Tensor:
        # The ReLU commutes with the pooling, and has a quarter of the values after it.
        maps: Tensor = self.maxpool(self.bn1(self.conv1(images)))
        if self.stem_relu:
            maps = maps.relu()
        for name in self.stage_names:
            maps = getattr(self, name)(maps)
        return maps
