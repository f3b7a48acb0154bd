"""Slow, dense and literal: what the fast code is compared with. Shares nothing with it."""

import numpy as np


def brute_force_scores(distances, query_ids, gallery_ids, query_cameras, gallery_cameras, order):
    """Each scored query's AP, first rank and INP. `order` ranks equal distances."""
    results = []
    for row, person, camera in zip(distances, query_ids, query_cameras, strict=True):
        ranked = sorted(order, key=lambda index: row[index])
        kept = [index for index in ranked if (gallery_ids[index], gallery_cameras[index]) != (person, camera)]
        hits = [place for place, index in enumerate(kept, 1) if gallery_ids[index] == person]
        if hits:
            precisions = [found / place for found, place in enumerate(hits, 1)]
            results.append((sum(precisions) / len(hits), hits[0], len(hits) / hits[-1]))
    return results


def dense_jaccard(vectors, k1, k2, scaled):
    """The Jaccard distances, and the squared distances that they start from."""
    vectors = np.asarray(vectors, float)
    distances = ((vectors[:, None] - vectors) ** 2).sum(2)
    if scaled:
        distances /= distances.max(1, keepdims=True)
    nearest = np.argsort(distances, 1)

    def reciprocal(image, count):
        return {other for other in nearest[image, :count] if image in nearest[other, :count]}

    weights = np.zeros_like(distances)
    for image in range(len(vectors)):
        own = reciprocal(image, k1 + 1 if scaled else k1)
        theirs = [reciprocal(other, round(k1 / 2) + 1) for other in own]
        members = list(own.union(*(each for each in theirs if len(each & own) > 2 / 3 * len(each))))
        weights[image, members] = np.exp(-distances[image, members]) / np.exp(-distances[image, members]).sum()
    weights = weights[nearest[:, :k2]].mean(1)
    jaccard = [1 - np.minimum(row, weights).sum(1) / np.maximum(row, weights).sum(1) for row in weights]
    return np.array(jaccard), distances
