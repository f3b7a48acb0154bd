"""Reading tensors from other people's files without running any code in them."""

import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from reid_engine.errors import ReidError

_WRAPPERS = ("state_dict", "state_dict_1", "model", "model_state_dict")
_NUMPY_SCALAR: Any = np.float64(0).__reduce__()[0]
# Toolkits store their best score as a NumPy number beside the weights.
_NUMPY_NUMBERS: list[Any] = [
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),
    (_NUMPY_SCALAR, "numpy._core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("float32", "float64", "int32", "int64")),
]


def is_safetensors(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(9)[8:] == b"{"
    except OSError as error:
        raise ReidError(f"Cannot read {path}: {error.strerror}.") from error


def read_weights(path: Path) -> dict[str, Tensor]:
    """The network's tensors, without the wrappers and prefixes that training adds."""
    content = _load(path)
    if isinstance(content, dict) and {"state", "param_groups"} <= content.keys():
        raise ReidError(f"{path} holds an optimiser's state, not a model. Use the model file that was saved beside it.")
    if isinstance(content, dict):
        content = next((content[key] for key in _WRAPPERS if isinstance(content.get(key), dict)), content)
    items = content.items() if isinstance(content, dict) else []
    tensors = {
        str(name).removeprefix("_orig_mod.").removeprefix("module.").removeprefix("_orig_mod."): value.detach()
        for name, value in items
        if isinstance(value, Tensor)
    }
    if not tensors:
        raise ReidError(f"{path} holds no named weights. Save them with torch.save(model.state_dict(), path).")
    return tensors


def _load(path: Path) -> object:
    try:
        if is_safetensors(path):
            return load_file(path)
        with torch.serialization.safe_globals(_NUMPY_NUMBERS), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except ReidError:
        raise
    except pickle.UnpicklingError as error:
        if "GLOBAL" not in str(error):
            raise ReidError(f"{path} is not a PyTorch or safetensors checkpoint.") from error
        raise ReidError(
            f"{path} holds pickled Python objects, such as a whole model, and opening it would run their code. "
            "If you trust it, load it in its own toolkit and save it with torch.save(model.state_dict(), path)."
        ) from error
    except Exception as error:  # torch.load raises many kinds for a damaged file
        raise ReidError(f"{path} is cut short, damaged or not a checkpoint. Copy or download it again.") from error
