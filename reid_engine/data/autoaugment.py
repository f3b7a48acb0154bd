"""AutoAugment's ImageNet policy (Cubuk et al.), applied to whole batches."""

from collections import defaultdict
from collections.abc import Callable
from math import atan, degrees

import numpy as np
import torch
from torch import Tensor
from torchvision.transforms import AutoAugment
from torchvision.transforms.v2 import functional as transforms

from reid_engine.data.pixel_bank import to_device

_IMAGENET_POLICY = AutoAugment().policies
# Each takes images, the policy's magnitude as a share of the largest, and a sign.
_OPERATIONS: dict[str, Callable[[Tensor, float, int], Tensor]] = {
    "AutoContrast": lambda images, level, sign: transforms.autocontrast(images),
    "Equalize": lambda images, level, sign: transforms.equalize(images),
    "Invert": lambda images, level, sign: transforms.invert(images),
    "Posterize": lambda images, level, sign: transforms.posterize(images, 8 - round(4 * level)),
    "Solarize": lambda images, level, sign: transforms.solarize(images, 255 * (1 - level)),
    "Color": lambda images, level, sign: transforms.adjust_saturation(images, 1 + 0.9 * level * sign),
    "Contrast": lambda images, level, sign: transforms.adjust_contrast(images, 1 + 0.9 * level * sign),
    "Sharpness": lambda images, level, sign: transforms.adjust_sharpness(images, 1 + 0.9 * level * sign),
    "Rotate": lambda images, level, sign: transforms.rotate(images, 30 * level * sign),
    "ShearX": lambda images, level, sign: transforms.affine(
        images, 0, [0, 0], 1, [degrees(atan(0.3 * level * sign)), 0], center=[0, 0]
    ),
}
_SIGNED = {"Color", "Contrast", "Sharpness", "Rotate", "ShearX"}


def autoaugment(images: Tensor, chance: float, generator: np.random.Generator) -> Tensor:
    images = images.clone(memory_format=torch.contiguous_format)
    policies = generator.integers(len(_IMAGENET_POLICY), size=len(images))
    rows = np.flatnonzero(generator.random(len(images)) < chance)
    for slot in range(2):
        rolls, signs = generator.random(len(images)), generator.choice([-1, 1], len(images))
        # Images that drew the same operation share one call.
        alike: dict[tuple[str, int, int], list[int]] = defaultdict(list)
        for row in rows:
            name, probability, magnitude = _IMAGENET_POLICY[policies[row]][slot]
            if rolls[row] < probability:
                alike[name, magnitude or 0, int(signs[row]) if name in _SIGNED else 1].append(int(row))
        for (name, magnitude, sign), members in alike.items():
            index = to_device(np.array(members), images.device)
            images.index_copy_(0, index, _OPERATIONS[name](images.index_select(0, index), magnitude / 9, sign))
    return images
