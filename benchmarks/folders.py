"""How opening a folder, and each page on it, grows with its size. Run `python -m benchmarks.folders`."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
from PIL import Image
from streamlit.testing.v1 import AppTest

import reid_engine as reid
from benchmarks.harness import seconds
from reid_engine.home import bundled

PAGES = ("retrieval", "scores", "feature_space", "normalisation", "activation", "adaptation", "train", "library")
_IMAGES_OF_A_PERSON = 10


def _write(root: Path, count: int) -> None:
    generator = np.random.default_rng(0)
    for person in range(count // _IMAGES_OF_A_PERSON):
        (folder := root / str(person)).mkdir(parents=True)
        looks = generator.integers(200, size=(8, 4, 3)) + generator.integers(56, size=(_IMAGES_OF_A_PERSON, 8, 4, 3))
        for shot, pixels in enumerate(looks.astype(np.uint8)):
            Image.fromarray(pixels).save(folder / f"{shot}.bmp")


def _open(app: AppTest, page: str) -> None:
    app.switch_page(f"app_pages/{page}.py").run()
    if faults := [*app.exception, *app.error]:
        raise RuntimeError(f"The page {page} failed: {faults[0].value}")


def _waits(root: Path) -> dict[str, float]:
    app = AppTest.from_file(str(bundled("app") / "main.py"), default_timeout=3600)
    app.query_params.update(model_a="demo-mixnorm", model_b="demo-mixnorm", dataset=root.name)
    steps: dict[str, Callable[[], object]] = {"add": partial(reid.add_dataset, root, root.name)}
    steps["first page, embedding included"] = app.run
    steps |= {page: partial(_open, app, page) for page in PAGES}
    return {name: seconds(step) for name, step in steps.items()}


def main(*sizes: int) -> None:
    """Times the pages' scripts on a folder for each person, by default of 25,000 and 200,000 images."""
    sizes = sizes or (25_000, 200_000)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REID_HOME"], columns = str(Path(scratch, "home")), []
        for size in (100, *sizes):  # the first takes the imports
            _write(root := Path(scratch, f"images-{size}"), size)
            columns.append(_waits(root))
    print("| Wait |", " | ".join(f"{size:,} images" for size in sizes), "|\n" + "|---" * (len(sizes) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.1f} s" for column in columns[1:]), "|")


cyclopts.run(main)
