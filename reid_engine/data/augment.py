"""Augmentation of whole batches on the training device. Every draw comes from the generator passed in."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from reid_engine.data.pixel_bank import to_device
from reid_engine.data.sampling import Rows
from reid_engine.schema import Schema

_MEAN_COLOUR = np.array([124, 116, 104], np.uint8)
_LUMA = np.array([0.299, 0.587, 0.114])
_ERASING_TRIES = 10


class Augmentation(Schema):
    flip: float = Field(0.5, ge=0, le=1)
    """Chance of a horizontal flip."""
    padding: int = Field(10, ge=0, le=64)
    """Pixels of black border from which the random crop is taken."""
    autoaugment: float = Field(0.0, ge=0, le=1)
    """Chance of applying AutoAugment's ImageNet policy."""
    brightness: float = Field(0.0, ge=0, lt=1)
    """Brightness is scaled by a random factor within this much of 1."""
    colour: float = Field(0.0, ge=0, lt=1)
    """So are contrast and saturation, and each colour channel by a third as much."""
    zoom: float = Field(0.0, ge=0, lt=1)
    """So are the height and the width of the crop, as by a person detector's loose boxes."""
    erasing: float = Field(0.0, ge=0, le=1)
    """Chance of erasing a random rectangle."""


def augment(images: Tensor, settings: Augmentation, generator: np.random.Generator) -> Tensor:
    """N x 3 x H x W bytes in and out. The input is left as it was."""
    if settings.autoaugment:
        from reid_engine.data.autoaugment import autoaugment  # torchvision takes a second to import

        images = autoaugment(images, settings.autoaugment, generator)
    images = _flip_and_crop(images, settings, generator)
    if settings.zoom:
        images = _zoom(images, settings.zoom, generator)
    if settings.colour:
        images = _recolour(images, settings.colour, generator)
    if settings.brightness:
        factors = generator.uniform(1 - settings.brightness, 1 + settings.brightness, (len(images), 1, 1, 1))
        images = (images * to_device(factors.astype(np.float32), images.device)).clamp_(max=255).to(torch.uint8)
    if settings.erasing:
        images = _erase(images, settings.erasing, generator)
    return images


def _flip_and_crop(images: Tensor, settings: Augmentation, generator: np.random.Generator) -> Tensor:
    count, _, height, width = images.shape
    pad = settings.padding
    top, left = generator.integers(2 * pad + 1, size=(2, count, 1))
    flipped = generator.random((count, 1)) < settings.flip
    columns = left + np.where(flipped, np.arange(width)[::-1], np.arange(width))
    padded = torch.nn.functional.pad(images.permute(0, 2, 3, 1), (0, 0, pad, pad, pad, pad))
    return _resampled(padded, top + np.arange(height), columns)


def _resampled(pixels: Tensor, rows: Rows, columns: Rows) -> Tensor:
    """From N x H x W x 3, each image's own rows and columns, as N x 3 x rows x columns."""
    (count, height), device = rows.shape, pixels.device
    lines = to_device((np.arange(count)[:, None] * pixels.shape[1] + rows).ravel(), device)
    strips = pixels.reshape(-1, pixels.shape[2] * 3).index_select(0, lines).view(count, height, -1)
    wanted = to_device((columns[:, :, None] * 3 + np.arange(3)).reshape(count, 1, -1), device)
    return strips.gather(2, wanted.expand(-1, height, -1)).view(count, height, -1, 3).permute(0, 3, 1, 2)


def _zoom(images: Tensor, most: float, generator: np.random.Generator) -> Tensor:
    """Takes the nearest pixel, and repeats the edge where the crop reaches past it."""
    count, _, height, width = images.shape
    scales = generator.uniform(1 - most, 1 + most, (2, count, 1))
    shifts = generator.uniform(-0.5, 0.5, (2, count, 1)) * abs(1 - scales)
    rows, columns = (
        (((np.arange(extent) + 0.5 - extent / 2) * scale + extent * (0.5 + shift)).astype(np.int64)).clip(0, extent - 1)
        for extent, scale, shift in zip((height, width), scales, shifts, strict=True)
    )
    return _resampled(images.permute(0, 2, 3, 1), rows, columns)


def _recolour(images: Tensor, most: float, generator: np.random.Generator) -> Tensor:
    """Saturation, contrast about mid-grey and white balance, as one affine map of each image's colours."""
    count, _, height, width = images.shape
    saturation, contrast = generator.uniform(1 - most, 1 + most, (2, count, 1, 1))
    gains = generator.uniform(1 - most / 3, 1 + most / 3, (count, 1, 3))
    mixing = (saturation * np.eye(3) + (1 - saturation) * _LUMA[:, None]) * contrast * gains
    offset, mixing = (to_device(a.astype(np.float32), images.device) for a in (128 * (1 - contrast) * gains, mixing))
    colours = torch.baddbmm(offset + 0.5, images.permute(0, 2, 3, 1).reshape(count, -1, 3).float(), mixing)
    return colours.clamp_(0, 255).to(torch.uint8).view(count, height, width, 3).permute(0, 3, 1, 2)


def _erase(images: Tensor, chance: float, generator: np.random.Generator) -> Tensor:
    """Random erasing (Zhong et al.): 2% to 40% of the area, at an aspect between 0.3 and 3.3."""
    count, _, height, width = images.shape
    area = generator.uniform(0.02, 0.4, (count, _ERASING_TRIES)) * height * width
    aspect = generator.uniform(0.3, 1 / 0.3, (count, _ERASING_TRIES))
    sides = np.sqrt([area * aspect, area / aspect]).round()
    fits = (sides[0] < height) & (sides[1] < width)
    sides = sides[:, np.arange(count), fits.argmax(1)] * (fits.any(1) & (generator.random(count) < chance))
    spans = []
    for side, extent in zip(sides, (height, width), strict=True):
        offset = np.arange(extent) - np.floor(generator.random(count) * (extent - side + 1))[:, None]
        spans.append(to_device((offset >= 0) & (offset < side[:, None]), images.device))
    erased = spans[0][:, :, None, None] & spans[1][:, None, :, None]
    return torch.where(erased, to_device(_MEAN_COLOUR, images.device), images.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
