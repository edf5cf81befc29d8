"""An inverted file (IVF; Jegou et al. 2011): points listed under their k-means centroid."""

import numpy as np

from gpu_core.ops.search.buffers import SAMPLE_PER_LIST
from gpu_core.ops.search.searcher import Searcher

_ITERATIONS = 5


class IvfIndex:
    """`members` has the rows in each list, none of which is empty."""

    def __init__(self, searcher: Searcher, count: int, random: np.random.Generator) -> None:
        everyone = np.arange(len(searcher.points), dtype=np.int32)
        sample = random.choice(everyone, min(len(everyone), SAMPLE_PER_LIST * count), replace=False)
        vectors = searcher.points.take(sample)
        centroids = vectors[:count]
        for _ in range(_ITERATIONS):
            groups = _group(searcher.closest(sample, centroids))[1]
            means = [vectors[group].mean(axis=0, dtype=np.float64) for group in groups]
            centroids = np.array(means, np.float32)
        used, self.members = _group(searcher.closest(everyone, centroids))
        self.centroids = centroids[used]
        self.list_of = np.empty(len(everyone), np.int32)
        for number, members in enumerate(self.members):
            self.list_of[members] = number

    def around(self, number: int) -> np.ndarray:
        """All lists, from this one outwards."""
        offsets = self.centroids - self.centroids[number]
        distances = np.einsum("ij,ij->i", offsets, offsets)
        distances[number] = -1
        return np.argsort(distances, kind="stable")


def _group(labels: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The labels that occur, and where each does."""
    order = np.argsort(labels.astype(np.uint16), kind="stable").astype(np.int32)  # a radix sort
    sizes = np.bincount(labels)
    used = np.flatnonzero(sizes)
    return used, np.split(order, np.cumsum(sizes[used])[:-1])
