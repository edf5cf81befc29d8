"""How strongly points attract each other: a symmetric graph whose weights average 1 a point.

Each point divides a weight of 1 among its neighbours, and a pair gets the mean of its two shares.
"""

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.devices.cpu.threads import in_parallel, inlined, kernel
from gpu_core.ops.adjacency import Adjacency
from gpu_core.ops.search.searcher import Nearest

_BISECTIONS = 40
_ENTROPY_TOLERANCE = 1e-3


def of_neighbors(nearest: Nearest, perplexity: float) -> Adjacency:
    """Shares fall off as a Gaussian that gives each point this perplexity. Uses up `nearest`."""
    rows, shares = nearest
    in_parallel(lambda *span: _calibrate(rows, shares, np.log(perplexity), *span), len(rows))
    offsets = np.arange(len(rows) + 1) * rows.shape[1]
    return _symmetrize(Adjacency(offsets, rows.ravel(), shares.ravel()))


def of_graph(graph: Graph) -> Adjacency:
    """Shares follow the weights of a node's edges, in either direction. Self-loops get none."""
    shares = np.ones(len(graph.neighbors), np.float32)
    if graph.weights is not None:
        shares[:] = graph.weights
    divided = Adjacency(graph.offsets, graph.neighbors, shares)
    if graph.directed:
        divided = _symmetrize(divided)
    in_parallel(lambda *span: _divide(divided, *span), len(graph.ids))
    return _symmetrize(divided)


def gradient_scale(graph: Adjacency) -> np.ndarray:
    """A factor on each point's gradient. At full pace, a hub would overshoot its neighbours."""
    masses = np.ones(len(graph.offsets) - 1, np.float32)
    linked = np.diff(graph.offsets) > 0
    masses[linked] = np.add.reduceat(graph.weights, graph.offsets[:-1][linked])
    return 1 / np.maximum(masses, 1)


def _symmetrize(graph: Adjacency) -> Adjacency:
    """The mean of a graph and its transpose. The first pass counts, and the second fills in."""
    count = len(graph.offsets) - 1
    ends = np.zeros(count, np.int64)
    nothing = Adjacency(ends, graph.neighbors[:0], graph.weights[:0])
    in_parallel(lambda *span: _merge(graph, nothing, *span), count)
    offsets = np.append(0, np.cumsum(ends))
    both = Adjacency(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32))
    cursors = both._replace(offsets=offsets[:-1].copy())
    in_parallel(lambda *span: _merge(graph, cursors, *span), count)
    return both


@inlined
def _append(result: Adjacency, node: int, neighbor: int, weight: float) -> None:
    if len(result.neighbors):
        result.neighbors[result.offsets[node]] = neighbor
        result.weights[result.offsets[node]] = weight
    result.offsets[node] += 1


@kernel
def _merge(graph: Adjacency, result: Adjacency, a: int, b: int) -> None:
    """Merge the arcs that leave and reach each of some nodes, advancing `result.offsets`.

    A scan of the whole graph meets the arriving ones in ascending order, like the leaving ones.
    """
    offsets, neighbors, weights = graph
    merged_until = offsets[a:b].copy()
    for source in range(len(offsets) - 1):
        for arc in range(offsets[source], offsets[source + 1]):
            node = neighbors[arc]
            if a <= node < b:
                own, end, weight = merged_until[node - a], offsets[node + 1], weights[arc] / 2
                while own < end and neighbors[own] < source:
                    _append(result, node, neighbors[own], weights[own] / 2)
                    own += 1
                if own < end and neighbors[own] == source:
                    own, weight = own + 1, weight + weights[own] / 2
                _append(result, node, source, weight)
                merged_until[node - a] = own
    for node in range(a, b):
        for own in range(merged_until[node - a], offsets[node + 1]):
            _append(result, node, neighbors[own], weights[own] / 2)


@kernel
def _calibrate(rows: np.ndarray, distances: np.ndarray, entropy: float, a: int, b: int) -> None:
    """Turns distances into shares, and sorts both by row."""
    count = rows.shape[1]
    gaps, shares = np.empty(count), np.empty(count)
    for point in range(a, b):
        nearest, farthest = np.float64(distances[point, 0]), np.float64(distances[point, -1])
        for i in range(count):
            gaps[i] = (distances[point, i] - nearest) / (farthest - nearest or 1.0)
        low, high, total = -10.0, 10.0, 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            # The cube reaches extreme scales without slowing the search among the usual ones.
            sharpness, total, mean = np.exp(1 + middle + middle**3 / 8), 0.0, 0.0
            for i in range(count):
                shares[i] = np.exp(-sharpness * gaps[i])
                total += shares[i]
                mean += shares[i] * gaps[i]
            excess = np.log(total) + sharpness * mean / total - entropy
            if abs(excess) < _ENTROPY_TOLERANCE:
                break
            low, high = (middle, high) if excess > 0 else (low, middle)
        for i in range(count):
            row, place = rows[point, i], i
            while place and rows[point, place - 1] > row:
                rows[point, place] = rows[point, place - 1]
                distances[point, place] = distances[point, place - 1]
                place -= 1
            rows[point, place], distances[point, place] = row, shares[i] / total


@kernel
def _divide(graph: Adjacency, a: int, b: int) -> None:
    for node in range(a, b):
        total = 0.0
        for edge in range(graph.offsets[node], graph.offsets[node + 1]):
            if graph.neighbors[edge] == node:
                graph.weights[edge] = 0
            total += graph.weights[edge]
        for edge in range(graph.offsets[node], graph.offsets[node + 1]):
            graph.weights[edge] /= total or 1.0
