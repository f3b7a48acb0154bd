"""Setting Fabric up for one process, several on this machine, or those that torchrun started."""

import logging
import os
import warnings
from typing import Any

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments import LightningEnvironment
from lightning_fabric.strategies import DDPStrategy

from reid_engine.errors import ReidError
from reid_engine.hardware import keep_freed_memory, pick_device, pick_precision
from reid_engine.training.recipe import Recipe

_FABRIC_PRECISIONS: dict[str, Any] = {"fp32": "32-true", "bf16": "bf16-mixed", "fp16": "16-mixed"}


def launch(recipe: Recipe) -> tuple[Fabric, str]:
    """With several devices, Fabric starts this program's command line again for each."""
    logging.getLogger("lightning_fabric").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")  # PyTorch 2.11 lacks its successor
    device = pick_device(recipe.device)
    precision = pick_precision(device, recipe.precision, recipe.model.width)
    under_torchrun = "TORCHELASTIC_RUN_ID" in os.environ
    local = int(os.environ["LOCAL_WORLD_SIZE"]) if under_torchrun else recipe.devices
    world = int(os.environ["WORLD_SIZE"]) if under_torchrun else local
    first = device.index or 0
    if device.type == "cuda" and first + local > torch.cuda.device_count():
        raise ReidError(f"The run asks for {local} GPUs, but PyTorch sees {torch.cuda.device_count() - first}.")
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True
    else:
        keep_freed_memory()
    fabric = Fabric(
        accelerator=device.type,
        devices=list(range(first, first + local)) if device.type == "cuda" else local,
        num_nodes=world // local,
        # Each rank keeps its own running statistics, which are averaged before they are used.
        strategy=DDPStrategy(broadcast_buffers=False) if world > 1 else "auto",
        precision=_FABRIC_PRECISIONS[precision],
        plugins=None if under_torchrun else [LightningEnvironment()],
    )
    fabric.launch()
    return fabric, precision
