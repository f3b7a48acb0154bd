"""Opening a dataset from a folder, a manifest or a name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reid_engine import registry
from reid_engine.data import demo
from reid_engine.data.folders import Folder, Scan
from reid_engine.data.layouts import READERS, VARIANT_READERS, Reader, manifest, own_folders
from reid_engine.data.records import Dataset
from reid_engine.data.splits import both_directions_variant, validation_variant
from reid_engine.errors import ReidError, examples, unknown_name

SEARCH_DEPTH = 3
_SPLIT_VARIANTS = {"validation": validation_variant, "both-directions": both_directions_variant}
DatasetLike = Dataset | str | os.PathLike[str]


def dataset_names() -> list[str]:
    return [*demo.NAMES, *registry.entries("dataset")]


def open_dataset(reference: DatasetLike) -> Dataset:
    """Opens a folder, a CSV manifest or a name, optionally followed by a variant such as `:validation`."""
    if isinstance(reference, Dataset):
        return reference
    text = os.fspath(reference)
    base, _, variant = text.rpartition(":")
    if variant in _SPLIT_VARIANTS and base:
        return _named_variant(_SPLIT_VARIANTS[variant](open_dataset(base)), variant)
    if variant in VARIANT_READERS and base:
        path = registry.entries("dataset").get(base, registry.Entry(path=base)).path
        return _named_variant(_open_path(path, [VARIANT_READERS[variant]]), variant)
    if text in demo.NAMES:
        dataset = _open_path(str(demo.ensure(text)), READERS)
        return replace(dataset, name=text, reference=text, declared_fingerprint=demo.fingerprint(text))
    if entry := registry.entries("dataset").get(text):
        try:
            return replace(open_dataset(entry.path), name=text)
        except ReidError as error:
            raise ReidError(f"The dataset '{text}' no longer opens. If it has moved, add it again. {error}") from error
    return _open_path(text, READERS)


def _named_variant(dataset: Dataset, variant: str) -> Dataset:
    name, reference = f"{dataset.name}:{variant}", f"{dataset.reference}:{variant}"
    return replace(dataset, variant=variant, name=name, reference=reference)


def _open_path(text: str, readers: Sequence[Reader]) -> Dataset:
    path = Path(os.path.abspath(os.path.expanduser(text)))
    if not text.strip() or not os.path.exists(path):
        if os.sep in text:
            raise ReidError(f"There is no folder or file {path}.")
        raise unknown_name("folder, manifest or dataset named", text, dataset_names())
    scan = Scan(watched=[str(path)])
    if path.is_dir():
        dataset = _recognise(Folder(path, scan), readers)
    elif path.suffix.lower() in manifest.SUFFIXES:
        dataset = manifest.read(path)
    else:
        raise ReidError(f"{path} is not a folder or a CSV manifest. Unpack an archive, or save a spreadsheet as CSV.")
    name = path.name if path.is_dir() else path.stem
    return replace(dataset, name=name, reference=str(path), skipped=dict(+scan.skipped), watched=scan.watched)


def _recognise(top: Folder, readers: Sequence[Reader]) -> Dataset:
    found = _search(top, readers, SEARCH_DEPTH)
    if len(found) > 1:
        raise ReidError(f"{top.path} holds several datasets. Choose one: {examples((each.root for each in found), 6)}.")
    if found:
        return found[0]
    if readers is not READERS:
        raise ReidError(f"{top.path} does not hold that variant.")
    if dataset := own_folders.read(top):
        return dataset
    raise ReidError(f"{top.path} holds no images.")


def _search(folder: Folder, readers: Sequence[Reader], depth: int) -> list[Dataset]:
    for read in readers:
        if dataset := read(folder):
            return [dataset]
    if manifests := [path for path in folder.files_ending(".csv") if manifest.has_header(path)]:
        if len(manifests) > 1:
            raise ReidError(f"{folder.path} holds several manifests. Choose one: {examples(manifests, 6)}.")
        folder.scan.watched.append(str(manifests[0]))
        return [manifest.read(manifests[0])]
    return [dataset for child in folder.folders if depth for dataset in _search(child, readers, depth - 1)]


def add_dataset(reference: DatasetLike, name: str) -> Dataset:
    """Remembers a dataset under a name. Its files stay where they are."""
    dataset = open_dataset(reference)
    name = registry.remember("dataset", name, registry.Entry(path=dataset.reference, fingerprint=dataset.fingerprint))
    return replace(dataset, name=name)


def find_by_fingerprint(fingerprint: str) -> str | None:
    """The name under which the library knows these images."""
    known = {entry.fingerprint: name for name, entry in reversed(registry.entries("dataset").items())}
    return ({demo.fingerprint(name): name for name in demo.NAMES} | known).get(fingerprint)
