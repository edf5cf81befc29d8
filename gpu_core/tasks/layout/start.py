"""Starting positions that already have the large-scale shape: principal components."""

import numpy as np

from gpu_core.devices.cpu.products import confine_blas
from gpu_core.devices.cpu.threads import in_parallel, kernel
from gpu_core.ops.adjacency import Adjacency
from gpu_core.ops.pca import principal_axes
from gpu_core.ops.search.points import Points
from gpu_core.tasks.layout.footprint import PIVOTS

_FITTED_NUMBERS = 2**19
_FEWEST_FITTED = 128
_ITERATIONS = 6
_INLIERS = 0.98
_RADIUS = 3.0


def from_points(points: Points, dim: int, random: np.random.Generator) -> np.ndarray:
    sample = points.take(_sample(len(points), points.width, random)) - points.center
    return _RADIUS * _clip_to_unit_ball(points.project(_axes(sample, dim, random)))


def from_graph(graph: Adjacency, dim: int, random: np.random.Generator) -> np.ndarray:
    """A node is described by its hops to some pivots, as in Harel and Koren's embedding."""
    count = len(graph.offsets) - 1
    linked = np.flatnonzero(np.diff(graph.offsets))
    pivots = random.choice(linked, min(PIVOTS, len(linked)), replace=False)
    hops = np.zeros((PIVOTS, count), np.float32)
    in_parallel(lambda *span: _count_hops(graph, pivots, hops, *span), len(pivots))
    hops -= hops.mean(axis=1, keepdims=True, dtype=np.float64)
    axes = _axes(hops.T[_sample(count, PIVOTS, random)], dim, random)
    return _RADIUS * _clip_to_unit_ball(hops.T @ axes)


def _sample(count: int, width: int, random: np.random.Generator) -> np.ndarray:
    size = min(count, max(_FITTED_NUMBERS // width, _FEWEST_FITTED))
    return random.choice(count, size, replace=False).astype(np.int32)


def _axes(sample: np.ndarray, dim: int, random: np.random.Generator) -> np.ndarray:
    confine_blas()  # its sums then have one order
    sample = _clip_to_unit_ball(sample)
    return principal_axes(sample - sample.mean(axis=0), dim, _ITERATIONS, random)[0]


def _clip_to_unit_ball(vectors: np.ndarray) -> np.ndarray:
    """Scale them into the unit ball, on whose surface the outliers come to lie."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    radius = np.quantile(lengths, _INLIERS, method="lower") or 1
    return vectors / np.maximum(lengths, radius)[:, None]


@kernel
def _count_hops(graph: Adjacency, pivots: np.ndarray, table: np.ndarray, a: int, b: int) -> None:
    """A node out of reach counts as one hop beyond the farthest."""
    queue = np.empty(table.shape[1], np.int32)
    for index in range(a, b):
        hops, done, end = table[index], 0, 1
        hops[:] = -1
        queue[0], hops[pivots[index]] = pivots[index], 0
        while done < end:
            node, done = queue[done], done + 1
            for neighbor in graph.neighbors[graph.offsets[node] : graph.offsets[node + 1]]:
                if hops[neighbor] < 0:
                    queue[end], hops[neighbor], end = neighbor, hops[node] + 1, end + 1
        beyond = hops[queue[end - 1]] + 1
        for node in range(len(hops)):
            if hops[node] < 0:
                hops[node] = beyond
