"""The other side of each row, through its own public interface and at the settings that are fastest here."""

import contextlib
import io
import os
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch

from benchmarks import inputs
from benchmarks.harness import Work, seconds
from benchmarks.inputs import SIZE, Image


def _torchreid() -> Any:
    with warnings.catch_warnings(action="ignore"):
        import torchreid
    torch.backends.cudnn.benchmark = True
    return torchreid


def _resnet50(classes: int, device: str) -> Any:
    resnet = _torchreid().models.resnet
    return resnet.ResNet(classes, "triplet", resnet.Bottleneck, [3, 4, 6, 3], last_stride=1).to(device)


def _workers(device: str) -> list[int]:
    return [0] if device == "cpu" else [min(12, os.cpu_count() or 1)]


def embed(images: Sequence[Image], weights: str, device: str) -> Work:
    from safetensors.torch import load_file

    data, model = _torchreid().data, _resnet50(1, device).eval()
    model.load_state_dict(load_file(weights), strict=False)
    with contextlib.redirect_stdout(io.StringIO()):
        _, transform = data.transforms.build_transforms(*SIZE)

    @torch.no_grad()
    def run(some: Sequence[Image], batch: int, workers: int) -> inputs.Vectors:
        dataset = data.ImageDataset(some, some, some, transform=transform, mode="gallery", verbose=False)
        loader = torch.utils.data.DataLoader(dataset, batch, num_workers=workers, pin_memory=device != "cpu")
        return torch.cat([model(each["img"].to(device)).cpu() for each in loader]).numpy()

    sample, batches = (images[:32], [2, 4, 8, 16, 32]) if device == "cpu" else (images[:3000], [64, 128, 256])
    tried = {
        choice: min(seconds(partial(run, sample, *choice)) for _ in range(2))
        for choice in product(batches, _workers(device))
    }
    batch, workers = min(tried, key=tried.__getitem__)
    return Work(lambda: run(images, batch, workers), f"Torchreid, batches of {batch}, {workers} workers")


def train(images: Sequence[Image], epochs: int, device: str) -> Work:
    """All the epochs as one pass over a longer list, so that the loader's workers start once."""
    torchreid, workers = _torchreid(), _workers(device)[0]
    listed = list(images) * epochs

    class Listed(torchreid.data.ImageDataset):  # type: ignore[name-defined,misc]
        def __init__(self, root: str = "", **options: Any) -> None:
            super().__init__(listed, listed[:1], listed[:1], **options)

    torchreid.data.register_image_dataset("listed", Listed)
    with contextlib.redirect_stdout(io.StringIO()):
        manager = torchreid.data.ImageDataManager(
            sources="listed",
            transforms=["random_flip", "random_crop", "random_erase"],
            batch_size_train=64,
            train_sampler="RandomIdentitySampler",
            workers=workers,
            use_gpu=device != "cpu",
        )
    model = _resnet50(manager.num_train_pids, device)
    optimiser = torchreid.optim.build_optimizer(model, "adam", 3.5e-4)
    engine = torchreid.engine.ImageTripletEngine(manager, model, optimiser, use_gpu=device != "cpu")

    def run() -> int:
        return sum(len(batch["img"]) for batch in manager.train_loader if engine.forward_backward(batch))

    return Work(run, f"Torchreid, {workers} workers")


def score(queries: int, gallery: int, width: int, rerank: bool) -> Work:
    torchreid, (query, found) = _torchreid(), inputs.query_and_gallery(queries, gallery, width)
    first, second = torch.from_numpy(query.vectors), torch.from_numpy(found.vectors)

    def distances(rows: torch.Tensor, columns: torch.Tensor) -> inputs.Vectors:
        # Its re-ranking squares what it is given, and the method is defined on squared distances.
        matrix = torchreid.metrics.compute_distance_matrix(rows, columns, "euclidean" if rerank else "cosine")
        return (matrix.clamp_(min=0).sqrt_() if rerank else matrix).numpy()

    def run() -> list[float]:
        matrix = distances(first, second)
        if rerank:
            matrix = torchreid.utils.re_ranking(matrix, distances(first, first), distances(second, second))
        cmc, mean = torchreid.metrics.evaluate_rank(matrix, query.people, found.people, query.cameras, found.cameras)
        return [mean, *cmc[[0, 4, 9]]]

    return Work(run, f"Torchreid, {'Cython' if torchreid.metrics.rank.IS_CYTHON_AVAI else 'Python'} scorer")


def pseudo_labels(count: int, width: int, k1: int = 30, k2: int = 6) -> Work:
    """The usual way, which Torchreid lacks: N x N weights, a loop over an inverted index, and scikit-learn."""
    from sklearn.cluster import DBSCAN

    vectors = torch.from_numpy(inputs.embeddings(count, width, count // 17).vectors)

    def run() -> Any:
        squared = (vectors @ vectors.T).mul_(-2).add_(2)
        nearest = squared.topk(k1, largest=False).indices.numpy()

        def reciprocal(reach: int) -> list[set[int]]:
            near = nearest[:, :reach]
            return [set(own[(near[own] == image).any(1)].tolist()) for image, own in enumerate(near)]

        wide, close, weights = reciprocal(k1), reciprocal(round(k1 / 2) + 1), np.zeros((count, count), np.float32)
        for image, own in enumerate(wide):
            members = list(own.union(*(close[i] for i in own if 3 * len(close[i] & own) > 2 * len(close[i]))))
            weights[image, members] = (-squared[image, members]).softmax(0).numpy()
        weights = np.stack([weights[own].mean(0) for own in nearest[:, :k2]])
        holders = [np.flatnonzero(column) for column in weights.T]
        held = [column[rows] for column, rows in zip(weights.T, holders, strict=True)]
        overlap = np.zeros_like(weights)
        for row, shared in zip(weights, overlap, strict=True):
            for neighbour in np.flatnonzero(row):
                shared[holders[neighbour]] += np.minimum(row[neighbour], held[neighbour])
        jaccard = (1 - overlap / (2 - overlap)).clip(min=0)
        return DBSCAN(0.6, min_samples=4, metric="precomputed", n_jobs=-1).fit_predict(jaccard)

    return Work(run, "dense Jaccard, scikit-learn's DBSCAN")


def project(method: str, count: int, width: int) -> Work:
    from sklearn.manifold import TSNE
    from umap import UMAP

    vectors = inputs.embeddings(count, width, count // 6).vectors
    warnings.simplefilter("ignore", FutureWarning)
    return Work(lambda: (UMAP if method == "UMAP" else TSNE)().fit_transform(vectors), "the library's defaults")


def search(queries: int, gallery: int, width: int) -> Work:
    import faiss

    query, found = inputs.query_and_gallery(queries, gallery, width)
    index = faiss.IndexFlatIP(width)
    index.add(found.vectors)
    return Work(lambda: [index.search(vector[None], 10)[1][0] for vector in query.vectors], "exact faiss")
