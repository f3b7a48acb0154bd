"""What is compared with what, at which size, and what it means for the results to agree."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

import reid_engine as reid
from benchmarks import inputs, ours, peers
from benchmarks.harness import Row
from benchmarks.inputs import Image
from reid_engine.data.records import Record, people
from reid_engine.models.pretrained import download

MARKET, MSMT = (3368, 15913), (11659, 82161)
Verdict = tuple[bool, str]


def _numbered(records: Sequence[Record], each: int, most: int) -> list[Image]:
    """Up to `most` images, `each` from every person who has that many."""
    by_person: dict[str | None, list[Record]] = {person: [] for person in people(records)}
    for record in records:
        by_person.get(record.person, []).append(record)
    enough = [own[:: len(own) // each][:each] for own in by_person.values() if len(own) >= each]
    cameras = sorted({str(record.camera) for record in records})
    return [(r.path, person, cameras.index(str(r.camera))) for person, own in enumerate(enough) for r in own][:most]


def same_embeddings(images: Sequence[Image], mine: inputs.Vectors, theirs: inputs.Vectors) -> Verdict:
    _, person, camera = zip(*images, strict=True)
    first, second = (reid.score_embeddings(v, v, person, person, camera, camera).mAP for v in (mine, theirs))
    cosines = (mine * theirs).sum(1) / np.linalg.norm(mine, axis=1) / np.linalg.norm(theirs, axis=1)
    return abs(first - second) <= 0.001, f"mAP {100 * first:.2f} and {100 * second:.2f}, cosine ≥ {cosines.min():.4f}"


def as_many_images(mine: int, theirs: int) -> Verdict:
    return 0 <= mine - theirs <= 0.02 * mine, f"{mine:,} and {theirs:,} images"


def same_scores(*sides: list[float]) -> Verdict:
    gap = float(np.ptp(sides, axis=0).max())
    return gap < 1e-5, f"mAP {100 * sides[0][0]:.2f}" + f", scores within {gap:.0e}" * (len(sides) > 1)


def same_clusters(*sides: Any) -> Verdict:
    unlike = int((sides[0] != sides[-1]).sum())
    return not unlike, f"{sides[0].max() + 1} clusters" + f", {unlike} labels differ" * (len(sides) > 1)


def as_trustworthy(mine: inputs.Vectors, theirs: inputs.Vectors) -> Verdict:
    from sklearn.manifold import trustworthiness

    vectors = inputs.embeddings(len(mine), 2048, len(mine) // 6).vectors
    first, second = (trustworthiness(vectors, points) for points in (mine, theirs))
    return first >= second - 0.01, f"trustworthiness {first:.3f} and {second:.3f}"


def enough_recall(mine: list[Any], theirs: list[Any]) -> Verdict:
    recall = np.mean([np.isin(exact, found).mean() for found, exact in zip(mine, theirs, strict=True)])
    return bool(recall >= 0.99), f"recall@10 {recall:.3f}"


def _beside_peer(name: str, *arguments: Any) -> list[Any]:
    return [partial(getattr(side, name), *arguments) for side in (ours, peers)]


def all_rows(dataset: str, device: str, weights: str) -> dict[str, Callable[[], Row]]:
    """A GPU gets more images, so that each side works for some seconds."""
    on_cpu, opened = device == "cpu", cache(lambda: reid.open_dataset(dataset))

    def embed(precision: str) -> Row:
        images, file = _numbered(opened().images, 8, 400 if on_cpu else 6000), weights or str(download("resnet50"))
        sides = [partial(ours.embed, images, file, device, precision), partial(peers.embed, images, file, device)]
        return Row(f"Embed {len(images):,} JPEG files", sides, partial(same_embeddings, images))

    def train() -> Row:
        images, epochs = (_numbered(opened().train, 4, 64), 1) if on_cpu else (_numbered(opened().train, 4, 640), 10)
        return Row("Train the baseline", _beside_peer("train", images, epochs, device), as_many_images)

    def steps(title: str, *arms: tuple[str, str, dict[str, int]]) -> Row:
        images = _numbered(opened().images, 4, 256)
        domains, count = [images[start : start + 64] for start in range(0, 256, 64)], 1 if on_cpu else 15
        sides = [
            partial(ours.step, name, stage, domains, count, {"device": device, **more}) for name, stage, more in arms
        ]
        return Row(title, sides, as_many_images)

    mixed = {"identities": 4} if on_cpu else {}
    return {
        "embed": lambda: embed("auto"),
        "embed-fp32": lambda: embed("fp32"),
        "train": train,
        "mixnorm": lambda: steps("A MixNorm step", ("mixnorm", "train", mixed), ("baseline", "train", mixed)),
        "teaching": lambda: steps(
            "A mutual-teaching step", ("mefe", "adapt", {}), ("mefe", "pretrain", {"identities": 4})
        ),
        "score-512": lambda: Row("Score, 512 wide", _beside_peer("score", *MARKET, 512, False), same_scores),
        "score-2048": lambda: Row("Score, 2,048 wide", _beside_peer("score", *MARKET, 2048, False), same_scores),
        "rerank": lambda: Row("Re-rank, 2,048 wide", _beside_peer("score", *MARKET, 2048, True), same_scores, False),
        "cluster": lambda: Row("Pseudo-labels", _beside_peer("pseudo_labels", 12936, 2048), same_clusters, False),
        "cluster-large": lambda: Row(
            "Pseudo-labels at MSMT17's size", [partial(ours.pseudo_labels, 32621, 2048)], same_clusters, False
        ),
        "umap": lambda: Row("UMAP", _beside_peer("project", "UMAP", 3000, 2048), as_trustworthy),
        "tsne": lambda: Row("t-SNE", _beside_peer("project", "t-SNE", 3000, 2048), as_trustworthy, False),
        "search": lambda: Row(
            "100 searches of 1,000,000 x 512", _beside_peer("search", 100, 10**6, 512), enough_recall, False
        ),
        "score-large": lambda: Row(
            "Score at MSMT17's size", [partial(ours.score, *MSMT, 2048, False)], same_scores, False
        ),
        "rerank-large": lambda: Row(
            "Re-rank at MSMT17's size", [partial(ours.score, *MSMT, 2048, True)], same_scores, False
        ),
    }
