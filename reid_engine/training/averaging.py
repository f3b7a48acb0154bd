"""Averaging a network's weights over the end of a stage."""

import torch
from torch import Tensor, nn


class WeightAverage:
    """After the last step, the network holds the mean of its weights and statistics over the last `share` of steps."""

    def __init__(self, network: nn.Module, steps: int, share: float) -> None:
        self._network, self._first, self._last = network, steps - round(share * steps), steps - 1
        self.means: list[Tensor] = []

    @torch.no_grad()
    def after_step(self, step: int) -> None:
        if step < self._first:
            return
        current = [tensor for tensor in self._network.state_dict().values() if tensor.is_floating_point()]
        self.means = self.means or [tensor.clone() for tensor in current]
        torch._foreach_lerp_(self.means, current, 1 / (step - self._first + 1))
        if step == self._last:
            torch._foreach_copy_(current, self.means)
