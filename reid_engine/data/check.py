"""What a dataset holds, and what is wrong with it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from reid_engine import progress
from reid_engine.data.catalog import DatasetLike, open_dataset
from reid_engine.data.images import decode
from reid_engine.data.records import SPLITS, Dataset, Record, cameras, people
from reid_engine.errors import ReidError, examples
from reid_engine.files import content_digest

_CHUNK = 512


@dataclass(frozen=True)
class Counts:
    images: int
    identities: int
    cameras: int
    distractors: int

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Counts":
        return cls(len(records), len(people(records)), len(cameras(records)), sum(r.distractor for r in records))


@dataclass(frozen=True)
class DatasetReport:
    name: str
    root: str
    layout: str
    split_rule: str
    trials: int
    splits: dict[str, Counts]
    total: Counts
    skipped: dict[str, int]
    notes: list[str]
    problems: list[str]
    unreadable: list[str]


def check_dataset(dataset: DatasetLike, read_images: bool = True) -> DatasetReport:
    """Counts and problems. With `read_images`, every image is decoded and compared by content."""
    dataset = open_dataset(dataset)
    problems, unreadable = _label_problems(dataset), {}
    if read_images:
        unreadable = _unreadable(dataset.images)
        if unreadable:
            problems.append(f"{len(unreadable):,} images cannot be read. {' '.join(list(unreadable.values())[:5])}")
        if twins := _in_query_and_gallery(dataset, set(unreadable)):
            problems.append(f"{len(twins):,} query images are also in the gallery: {examples(twins)}.")
    return DatasetReport(
        dataset.name,
        str(dataset.root),
        dataset.layout,
        dataset.split_rule,
        len(dataset.trials),
        {name: Counts.of(dataset.split(name)) for name in SPLITS},
        Counts.of(dataset.images),
        dataset.skipped,
        dataset_notes(dataset),
        problems,
        list(unreadable),
    )


def dataset_notes(dataset: Dataset) -> list[str]:
    """What a user should know before trusting a score on this dataset."""
    if not people(dataset.query):
        return ["This dataset has no labelled queries, so it can be searched or trained on, but not scored."]
    notes = []
    if not dataset.cross_camera:
        notes.append(
            "This dataset has one camera or no camera labels, so it is scored under the same-camera protocol: only "
            "the query's own image is left out. Such scores are higher than cross-camera ones."
        )
    elif missing := sum(record.camera is None for record in [*dataset.query, *dataset.gallery]):
        notes.append(f"{missing:,} test images have no camera, so the camera rule never leaves them out.")
    if unknown := sum(record.person is None and not record.distractor for record in dataset.gallery):
        notes.append(f"{unknown:,} gallery images have no identity. Scores count them as wrong matches.")
    return notes


def _label_problems(dataset: Dataset) -> list[str]:
    problems = []
    trained = set(people(dataset.train))
    if leaked := [person for person in people([*dataset.query, *dataset.gallery]) if person in trained]:
        problems.append(f"{len(leaked):,} identities are in both the training and the test split: {examples(leaked)}.")
    findable = set(people(dataset.gallery))
    if lost := [person for person in people(dataset.query) if person not in findable]:
        problems.append(f"{len(lost):,} query identities have no gallery image: {examples(lost)}.")
    for kind, labels in (("identities", people(dataset.images)), ("cameras", cameras(dataset.images))):
        spellings: dict[str, list[str]] = {}
        for label in labels:
            spellings.setdefault(label.casefold().lstrip("0"), []).append(label)
        if alike := [" / ".join(group) for group in spellings.values() if len(group) > 1]:
            problems.append(f"These {kind} differ only in spelling, and count as different: {examples(alike)}.")
    return problems


def _fault(record: Record) -> str | None:
    try:
        decode(record.path)
    except ReidError as error:
        return str(error)
    return None


def _unreadable(records: Sequence[Record]) -> dict[str, str]:
    faults: dict[str, str] = {}
    chunks = [records[start : start + _CHUNK] for start in range(0, len(records), _CHUNK)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda chunk: {r.path: fault for r in chunk if (fault := _fault(r))}, chunks)
        for done, some in enumerate(found, 1):
            faults |= some
            progress.report("Checking images", min(done * _CHUNK, len(records)), len(records))
    return faults


def _in_query_and_gallery(dataset: Dataset, unreadable: set[str]) -> list[str]:
    query, gallery = ([r.path for r in split if r.path not in unreadable] for split in dataset.trials[0])
    sizes = {dataset.sizes[path] for path in query}
    contents = {content_digest(path) for path in gallery if dataset.sizes[path] in sizes}
    return [path for path in query if content_digest(path) in contents]
