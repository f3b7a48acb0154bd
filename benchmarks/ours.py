"""ReID Lab's side of each row, through the functions that the app and the CLI call."""

import time
from collections.abc import Sequence
from typing import Any

import reid_engine as reid
from benchmarks import inputs
from benchmarks.harness import Work
from benchmarks.inputs import Image
from reid_engine import cache
from reid_engine.analysis import projection
from reid_engine.data.records import Record
from reid_engine.methods import METHODS
from reid_engine.methods.base import Method
from reid_engine.methods.pools import Pools
from reid_engine.models.pretrained import new_network
from reid_engine.retrieval.clustering import cluster
from reid_engine.retrieval.index import GalleryIndex
from reid_engine.training.launch import launch
from reid_engine.training.loop import Loop
from reid_engine.training.overrides import load_recipe


def embed(images: Sequence[Image], weights: str, device: str, precision: str) -> Work:
    model = reid.load_model(weights, device, precision, {"last_stride": 1, "resize": "bilinear"})
    return Work(lambda: model.embed([path for path, _, _ in images]), model.precision)


class _Training:
    """A stage of a recipe, in the product's loop."""

    def __init__(self, name: str, sources: Sequence[Sequence[Image]], target: Sequence[Image], **changes: Any) -> None:
        self.recipe = load_recipe(name, changes)
        self.fabric, self.precision = launch(self.recipe)
        self.sources = [[Record(path, str(person), str(camera)) for path, person, camera in own] for own in sources]
        self.target = [Record(path, None, str(camera)) for path, _, camera in target]

    def decode(self) -> Pools:
        return Pools(self.sources, self.target, self.recipe.model, self.fabric.device, self.precision)

    def loop(self, stage: str) -> Loop:
        settings = self.recipe.stages[stage]
        network, _ = new_network(self.recipe.model.spec(len(self.sources)), "random")
        method: Method = METHODS[settings.method](settings, self.decode(), [network])
        return Loop(self.fabric, method, 0, 0)


def _take_steps(loop: Loop, steps: int) -> int:
    for _ in range(steps):
        loop.step()
    loop.read_losses()
    return steps * loop.method.settings.batch_images(len(loop.method.pools.sources))


def train(images: Sequence[Image], epochs: int, device: str) -> Work:
    training = _Training("baseline", [images], [], device=device, autoaugment=0, erasing=0.5)
    loop = training.loop("train")

    def run() -> int:
        loop.method.pools = training.decode()
        return _take_steps(loop, epochs * len(images) // 64)

    return Work(run, training.precision)


def step(recipe: str, stage: str, domains: Sequence[Sequence[Image]], steps: int, changes: dict[str, Any]) -> Work:
    """The last domain is the target. Its own identities stand in for pseudo-labels."""
    training = _Training(recipe, domains[:-1], domains[-1], **changes)
    loop = training.loop(stage)
    if loop.method.adapts:
        loop.method.pseudo_labels.use([row // 4 for row in range(len(domains[-1]))])  # type: ignore[union-attr,operator]
    return Work(lambda: _take_steps(loop, steps), f"{recipe}, {stage}")


def score(queries: int, gallery: int, width: int, rerank: bool) -> Work:
    query, found = inputs.query_and_gallery(queries, gallery, width)
    arrays = query.vectors, found.vectors, query.people, found.people, query.cameras, found.cameras

    def run() -> list[float]:
        scores = reid.score_embeddings(*arrays, rerank=rerank)
        return [scores.mAP, scores.rank1, scores.rank5, scores.rank10]

    return Work(run)


def pseudo_labels(count: int, width: int) -> Work:
    vectors = inputs.embeddings(count, width, count // 17).vectors
    return Work(lambda: cluster(vectors).labels)


def project(method: str, count: int, width: int) -> Work:
    vectors = inputs.embeddings(count, width, count // 6).vectors

    def run() -> inputs.Vectors:
        cache.clear_cache()
        return projection.project(vectors, method)

    return Work(run)


def search(queries: int, gallery: int, width: int) -> Work:
    query, found = inputs.query_and_gallery(queries, gallery, width)
    began = time.perf_counter()
    index = GalleryIndex(found.vectors, "cosine")
    built = f"index built in {time.perf_counter() - began:.0f} s"
    return Work(lambda: [index.search(vector, 10)[0] for vector in query.vectors], built)
