"""One reader for each layout. A reader returns None for a folder that is not of its kind."""

from collections.abc import Callable

from reid_engine.data.folders import Folder
from reid_engine.data.layouts import cuhk02, cuhk03, grid, market, msmt17, numbered, two_cameras
from reid_engine.data.records import Dataset

Reader = Callable[[Folder], Dataset | None]

READERS: list[Reader] = [
    msmt17.read,
    cuhk03.read,
    market.read,
    cuhk02.read,
    grid.read,
    two_cameras.read_prid,
    two_cameras.read_viper,
    numbered.read_cuhk01,
    numbered.read_ward,
    numbered.read_cuhk_sysu,
]
VARIANT_READERS: dict[str, Reader] = {"labeled": cuhk03.read_labeled}
