"""ResNet blocks for inference on a CPU, on the oneDNN operators that `torch.compile` would emit, without compiling."""

import torch
from torch import Tensor, nn

from reid_engine.nn.domains import replace_modules
from reid_engine.nn.resnet import Block

_ONEDNN = torch.ops.mkldnn


class _Convolution:
    """Keeps its weights in oneDNN's own order, where the stock layer reorders them at every call."""

    def __init__(self, layer: nn.Conv2d) -> None:
        self._layer, self._packed = layer, dict[torch.Size, Tensor]()

    def _arguments(self, maps: Tensor) -> tuple[object, ...]:
        layer = self._layer
        geometry = layer.padding, layer.stride, layer.dilation, layer.groups
        if maps.shape not in self._packed:  # the order depends on the input's shape, and a wrong one is very slow
            self._packed[maps.shape] = _ONEDNN._reorder_convolution_weight(layer.weight, *geometry, maps.shape)
        return self._packed[maps.shape], layer.bias, *geometry

    def __call__(self, maps: Tensor, activation: str = "none") -> Tensor:
        return _ONEDNN._convolution_pointwise(maps, *self._arguments(maps), activation, [], "")

    def add_and_relu(self, maps: Tensor, other: Tensor) -> Tensor:
        return _ONEDNN._convolution_pointwise.binary(maps, other, *self._arguments(maps), "add", None, "relu", [], "")


class _FusedBlock(nn.Module):
    def __init__(self, block: Block) -> None:
        super().__init__()
        layers = [layer for layer in block.children() if isinstance(layer, nn.Conv2d)]
        self._first, *self._middle, self._last = map(_Convolution, layers)
        self._shortcut = [_Convolution(layer) for layer in block.downsample if isinstance(layer, nn.Conv2d)]
        self.bn1 = block.bn1

    def forward(self, maps: Tensor) -> Tensor:
        folded = isinstance(self.bn1, nn.Identity)
        inner = self._first(maps, "relu") if folded else self.bn1(self._first(maps)).relu_()
        for convolution in self._middle:
            inner = convolution(inner, "relu")
        return self._last.add_and_relu(inner, self._shortcut[0](maps) if self._shortcut else maps)


def fuse_blocks(backbone: nn.Module, dtype: torch.dtype) -> None:
    """For a backbone with its batch normalisation folded away. Does nothing where oneDNN cannot run it."""
    if not torch.backends.mkldnn.is_available():
        return
    if dtype == torch.float32 or (dtype == torch.bfloat16 and torch.cpu._is_avx512_bf16_supported()):
        replace_modules(backbone, lambda name, layer: _FusedBlock(layer) if isinstance(layer, Block) else None)
