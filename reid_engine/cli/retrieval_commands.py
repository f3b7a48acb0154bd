"""`reid evaluate`, `reid compare`, `reid search` and `reid embed`."""

from dataclasses import asdict
from typing import Literal

from cyclopts import App

from reid_engine.cli.output import (
    AsJson,
    DatasetName,
    Device,
    Expert,
    ModelName,
    Precision,
    print_json,
    print_table,
    say,
)


def evaluate(
    model: ModelName,
    dataset: DatasetName,
    /,
    *,
    rerank: bool = False,
    expert: Expert = None,
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    """Score a model on a dataset's test split.

    Parameters
    ----------
    rerank
        Apply k-reciprocal re-ranking.
    """
    import reid_engine as reid

    scores = reid.evaluate(reid.load_model(model, device, precision).with_expert(expert), dataset, rerank)
    if as_json:
        return print_json(scores.as_dict())
    print_table(list(scores.headline), [[f"{100 * value:.1f}" for value in scores.headline.values()]])
    say(f"\nScored {scores.queries_scored:,} of {scores.queries:,} queries on {scores.protocol}")


def compare(
    model_a: ModelName,
    model_b: ModelName,
    dataset: DatasetName,
    /,
    *,
    rerank: bool = False,
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    """Say whether model B beats model A, with a paired bootstrap interval over identities.

    Parameters
    ----------
    rerank
        Apply k-reciprocal re-ranking.
    """
    import reid_engine as reid
    from reid_engine.analysis.comparison import SEEDS_CAVEAT

    first, second = (reid.load_model(model, device, precision) for model in (model_a, model_b))
    comparison = reid.compare(first, second, dataset, rerank)
    if as_json:
        return print_json(comparison.as_dict())
    sides = list(zip("AB", comparison.names, comparison.scores, strict=True))
    rows = [(side, name, *(f"{100 * value:.1f}" for value in scores.headline.values())) for side, name, scores in sides]
    print_table(("", "model", *comparison.scores[0].headline), rows)
    say("\n".join(["", comparison.verdict, SEEDS_CAVEAT, "", *(f"{side}: {s.protocol}" for side, _, s in sides)]))


def search(
    model: ModelName,
    dataset: DatasetName,
    image: str,
    /,
    *,
    top: int = 10,
    person: str | None = None,
    camera: str | None = None,
    expert: Expert = None,
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    """Rank a dataset's gallery for one image.

    Parameters
    ----------
    image
        A crop of one person.
    top
        How many results.
    person
        The image's identity, to mark results right or wrong.
    camera
        The image's camera. With --person, that person's images from that camera are left out, as in the scores.
    """
    import reid_engine as reid

    loaded = reid.load_model(model, device, precision).with_expert(expert)
    matches = reid.search(loaded, dataset, image, top, person, camera)
    if as_json:
        return print_json({"metric": loaded.spec.metric, "results": [asdict(match) for match in matches]})
    marks = {True: "right", False: "wrong", None: ""}
    rows = [(m.rank, f"{m.score:.3f}", m.person or "", m.camera or "", marks[m.correct], m.path) for m in matches]
    print_table(("rank", "score", "person", "camera", "", "path"), rows)


def embed(
    model: ModelName,
    dataset: DatasetName,
    /,
    *,
    out: str,
    split: Literal["train", "query", "gallery", "all"] = "all",
    expert: Expert = None,
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    """Write a dataset's embeddings for NumPy, and a table that describes each row for pandas.

    Parameters
    ----------
    out
        A new .npz file. The table goes beside it as .csv.
    split
        Which images.
    """
    import reid_engine as reid
    from reid_engine.retrieval.embedding_files import write_embeddings

    loaded = reid.load_model(model, device, precision).with_expert(expert)
    written = write_embeddings(loaded, reid.open_dataset(dataset), out, split)
    if as_json:
        return print_json(written._asdict())
    say(f"Wrote {written.rows:,} x {written.width} embeddings to {written.vectors} and their table to {written.table}")


def register(cli: App) -> None:
    for command in (evaluate, compare, search, embed):
        cli.command(command)
