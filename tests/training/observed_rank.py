"""Trains the recipe in the given folder, and saves what this rank drew and ended with."""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

import reid_engine as reid
from reid_engine import ranks
from reid_engine.training.stages import Stage

folder, run_stage = Path(sys.argv[1]), Stage.run


def observed(stage, saved):
    run_stage(stage, saved)
    method, pools = stage.method, stage.pools
    with patch.object(
        type(pools.bank), "__getitem__", autospec=True, side_effect=type(pools.bank).__getitem__
    ) as taken:
        state = {name: tensor.clone() for name, tensor in [*method.named_parameters(), *method.named_buffers()]}
        sharded = pools.embed(method.result, 0, np.arange(31))
        with patch.object(ranks, "world_size", lambda: 1):
            unsharded = pools.embed(method.result, 0, np.arange(31))
        stage.loop.step()
    found = {
        "rows": taken.call_args.args[1].tolist(),
        "tensors": state,
        "pseudo_labels": method.pseudo_labels.labels.tolist() if method.adapts else None,
        "sharded": sharded,
        "unsharded": unsharded,
        **stage.recorder.state,
    }
    if stage.is_last:
        torch.save(found, folder / f"rank{ranks.rank()}.pt")


Stage.run = observed
reid.train(folder / "recipe.toml", folder / "run")
