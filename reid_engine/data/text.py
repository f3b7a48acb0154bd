"""Reading the text files that users bring."""

from pathlib import Path

from charset_normalizer import from_bytes

from reid_engine.errors import ReidError

MAX_TEXT_BYTES = 500 * 2**20


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ReidError(f"{path} is larger than the limit of {MAX_TEXT_BYTES // 2**20} MB.")
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise ReidError(f"{path} is not a text file. Save it as UTF-8.")
    return str(text).removeprefix("\ufeff")
