"""OSNet (Zhou et al., ICCV 2019) under the tensor names of its published checkpoints."""

from torch import Tensor, nn

WIDTHS = {
    "osnet_x0_25": (16, 64, 96, 128),
    "osnet_x0_5": (32, 128, 192, 256),
    "osnet_x0_75": (48, 192, 288, 384),
    "osnet_x1_0": (64, 256, 384, 512),
}
_STREAMS = ("conv2a", "conv2b", "conv2c", "conv2d")


def _named(**layers: nn.Module) -> nn.Sequential:
    sequence = nn.Sequential()
    for name, layer in layers.items():
        sequence.add_module(name, layer)
    return sequence


def _pointwise(inputs: int, outputs: int, relu: bool = True) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 1, bias=False)
    return _named(conv=convolution, bn=nn.BatchNorm2d(outputs), relu=nn.ReLU() if relu else nn.Identity())


def _light(width: int) -> nn.Sequential:
    depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
    return _named(
        conv1=nn.Conv2d(width, width, 1, bias=False), conv2=depthwise, bn=nn.BatchNorm2d(width), relu=nn.ReLU()
    )


class OmniScaleBlock(nn.Module):
    """Four streams of one to four light convolutions, weighed by one shared channel gate."""

    def __init__(self, inputs: int, outputs: int, instance_norm: bool) -> None:
        super().__init__()
        width = outputs // 4
        self.conv1 = _pointwise(inputs, width)
        for depth, name in enumerate(_STREAMS, 1):
            self.add_module(name, _light(width) if depth == 1 else nn.Sequential(*map(_light, [width] * depth)))
        self.gate = _named(
            pool=nn.AdaptiveAvgPool2d(1),
            fc1=nn.Conv2d(width, width // 16, 1),
            relu=nn.ReLU(),
            fc2=nn.Conv2d(width // 16, width, 1),
            sigmoid=nn.Sigmoid(),
        )
        self.conv3 = _pointwise(width, outputs, relu=False)
        self.downsample = _pointwise(inputs, outputs, relu=False) if inputs != outputs else nn.Identity()
        self.IN = nn.InstanceNorm2d(outputs, affine=True) if instance_norm else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        narrow = self.conv1(maps)
        first, *others = (stream * self.gate(stream) for stream in (getattr(self, name)(narrow) for name in _STREAMS))
        summed: Tensor = self.IN(self.conv3(sum(others, first)) + self.downsample(maps))
        return summed.relu()


class OSNet(nn.Sequential):
    """With `instance_norm` it is OSNet-IBN, which has instance normalisation in the stem and first stage."""

    stage_names = ("conv2", "conv3", "conv4", "conv5")

    def __init__(self, widths: tuple[int, ...], instance_norm: bool = False) -> None:
        super().__init__()
        stem, self.width = widths[0], widths[-1]
        norm = nn.InstanceNorm2d(stem, affine=True) if instance_norm else nn.BatchNorm2d(stem)
        self.conv1 = _named(conv=nn.Conv2d(3, stem, 7, 2, 3, bias=False), bn=norm, relu=nn.ReLU())
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        for name, inputs, outputs in zip(self.stage_names[:3], widths[:3], widths[1:], strict=True):
            normalised = instance_norm and name == "conv2"
            stage = nn.Sequential(
                OmniScaleBlock(inputs, outputs, normalised), OmniScaleBlock(outputs, outputs, normalised)
            )
            if name != "conv4":
                stage.append(nn.Sequential(_pointwise(outputs, outputs), nn.AvgPool2d(2)))
            self.add_module(name, stage)
        self.conv5 = _pointwise(self.width, self.width)
