"""The one training loop. It knows no method."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor

from reid_engine import ranks
from reid_engine.errors import ReidError
from reid_engine.methods.base import Method

LOG_STEPS = 10


def keyed_generator(*key: int) -> np.random.Generator:
    """Seeds PyTorch's CPU generator from the key, and returns a NumPy one. No random state needs saving."""
    generator = np.random.default_rng([len(key), *key])
    torch.default_generator.manual_seed(int(generator.integers(2**63)))
    return generator


class Loop:
    def __init__(self, fabric: Fabric, method: Method, seed: int, stage: int) -> None:
        self.fabric, self.method, self._key = fabric, method, (seed, stage)
        self.done = 0
        self._module = fabric.setup_module(method.to(memory_format=torch.channels_last))
        trained = [parameter for parameter in method.parameters() if parameter.requires_grad]
        settings = method.settings
        self._adam = torch.optim.Adam(trained, settings.lr, weight_decay=settings.weight_decay, fused=True)
        self._optimiser: Any = fabric.setup_optimizers(self._adam)
        self._unread: list[dict[str, Tensor]] = []
        method.train()

    @property
    def epoch(self) -> int:
        return self.done // self.method.settings.epoch_steps

    def steps(self) -> Iterator[dict[str, float]]:
        """Takes the remaining steps. After each it yields what the method reported if an epoch began with it."""
        method, settings = self.method, self.method.settings
        while self.done < settings.steps:
            figures = {}
            if self.done % settings.epoch_steps == 0:
                ranks.average_buffers(method)
                figures = method.before_epoch(self.epoch, self._adam)
            self.step()
            yield figures

    def step(self) -> None:
        for group in self._adam.param_groups:
            group["lr"] = self.method.settings.learning_rate(self.done)
        losses = self._module(self.method.batch(keyed_generator(*self._key, self.done, ranks.rank())))
        self.fabric.backward(torch.stack(list(losses.values())).sum())
        self._optimiser.step()
        self._adam.zero_grad()
        self.method.after_step(self.done)
        self._unread.append({name: value.detach() for name, value in losses.items()})
        self.done += 1

    def read_losses(self) -> dict[str, float]:
        """Each term's mean since the last call, over all ranks. Reading waits for the GPU, so it is done seldom."""
        unread, self._unread = self._unread, []
        if not unread:
            return {}
        own = torch.stack([torch.stack(list(losses.values())) for losses in unread]).cpu().numpy()
        values = np.mean(ranks.on_each(lambda: own), 0)
        for step, finite in enumerate(np.isfinite(values), self.done - len(unread) + 1):
            if broken := [name for name, fine in zip(unread[0], finite, strict=True) if not fine]:
                raise ReidError(
                    f"The loss term {', '.join(broken)} stopped being a finite number at step {step}. The last good "
                    "state is kept. Start a run with a lower --lr, or with --precision fp32."
                )
        return dict(zip(unread[0], values.mean(0).tolist(), strict=True))

    def require_finite_weights(self) -> None:
        tensors = [*self.method.parameters(), *self.method.buffers()]
        if not torch.stack([tensor.detach().sum().isfinite() for tensor in tensors]).all():
            raise ReidError(f"The weights stopped being finite numbers at step {self.done}. Try a lower --lr.")

    def state_dict(self) -> dict[str, Any]:
        return {
            "done": self.done,
            "method": self.method.state_dict(),
            "optimiser": self._adam.state_dict(),
            "scaler": self.fabric.strategy.precision.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.done = state["done"]
        self.method.load_state_dict(state["method"])
        self._adam.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self.fabric.strategy.precision.load_state_dict(state["scaler"])
