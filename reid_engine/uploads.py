"""Keeping uploaded datasets and checkpoints under REID_HOME."""

import shutil
import uuid
import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from reid_engine import progress
from reid_engine.errors import ReidError
from reid_engine.files import atomic_writer
from reid_engine.home import home

MAX_UPLOAD_MB = 2000
MAX_QUERY_MB = 50
MAX_UNPACKED_BYTES = 20 * 10**9
MAX_ARCHIVE_FILES = 500_000


def _new_folder() -> Path:
    return home() / "uploads" / uuid.uuid4().hex[:12]


def keep_file(content: BinaryIO, name: str) -> Path:
    path = _new_folder() / (PureWindowsPath(name).name.strip(".") or "upload")
    with atomic_writer(path) as file:
        shutil.copyfileobj(content, file)
    return path


def unpack(content: BinaryIO, name: str) -> Path:
    """Unpacks a zip archive into a new folder, wholly or not at all."""
    folder = _new_folder()
    try:
        with zipfile.ZipFile(content) as archive:
            members = _checked_members(archive, name)
            for done, member in enumerate(members, 1):
                archive.extract(
                    member, folder / "files"
                )  # writes a link as a plain file, and no more than its stated size
                progress.report("Unpacking", done, len(members))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise ReidError(f"{name} cannot be unpacked: {getattr(error, 'strerror', None) or error}.") from error
    return folder / "files"


def _checked_members(archive: zipfile.ZipFile, name: str) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    if not members:
        raise ReidError(f"{name} holds no files.")
    if len(members) > MAX_ARCHIVE_FILES:
        raise ReidError(f"{name} holds more than {MAX_ARCHIVE_FILES:,} files. Unpack it yourself and add its folder.")
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise ReidError(
            f"{name} unpacks to more than {MAX_UNPACKED_BYTES / 1e9:g} GB. Unpack it yourself and add its folder."
        )
    for member in members:
        path = PureWindowsPath(member.filename)
        if path.anchor or ".." in path.parts:
            raise ReidError(f"{name} holds the path {member.filename}, which leads outside its folder.")
        member.filename = path.as_posix()
    return members


def discard(path: Path) -> None:
    """Deletes our copy of an upload that was never added. Anything else is left alone."""
    if path.parent.parent == home() / "uploads":
        shutil.rmtree(path.parent, ignore_errors=True)
