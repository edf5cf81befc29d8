"""Dividing points into cells by k-means."""

import numpy as np

from gpu_core.ops.search.searcher import Searcher
from gpu_core.tasks.layout.footprint import SAMPLE_PER_CELL

_ITERATIONS = 5


class Cells:
    """None of them is empty."""

    def __init__(self, searcher: Searcher, count: int, random: np.random.Generator) -> None:
        everyone = np.arange(len(searcher.points), dtype=np.int32)
        sample = random.choice(everyone, min(len(everyone), SAMPLE_PER_CELL * count), replace=False)
        vectors = searcher.points.take(sample)
        centers = vectors[:count]
        for _ in range(_ITERATIONS):
            groups = _group(searcher.closest(sample, centers))[1]
            means = [vectors[group].mean(axis=0, dtype=np.float64) for group in groups]
            centers = np.array(means, np.float32)
        used, self.members = _group(searcher.closest(everyone, centers))
        self.centers = centers[used]
        self.cell_of = np.empty(len(everyone), np.int32)
        for cell, members in enumerate(self.members):
            self.cell_of[members] = cell

    def around(self, cell: int) -> np.ndarray:
        """All cells, from this one outwards."""
        offsets = self.centers - self.centers[cell]
        distances = np.einsum("ij,ij->i", offsets, offsets)
        distances[cell] = -1
        return np.argsort(distances, kind="stable")


def _group(labels: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The labels that occur, and where each does."""
    order = np.argsort(labels.astype(np.uint16), kind="stable").astype(np.int32)  # a radix sort
    sizes = np.bincount(labels)
    used = np.flatnonzero(sizes)
    return used, np.split(order, np.cumsum(sizes[used])[:-1])
