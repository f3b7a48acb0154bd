"""The MATLAB files in which some datasets publish their splits."""

from pathlib import Path
from typing import Any

from reid_engine.errors import ReidError


def read_variables(path: Path, *names: str) -> list[Any]:
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True, variable_names=names)
        return [variables[name] for name in names]
    except Exception as error:  # SciPy raises many kinds for a damaged file
        raise ReidError(f"{path} should be a MATLAB file that holds {', '.join(names)}: {error!r}.") from error
