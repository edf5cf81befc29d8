"""Filtered ranking of edges' targets against all nodes, on the host."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu.products import confine_blas
from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.engine.tables import HostTable
from gpu_core.ops.adjacency import Adjacency
from gpu_core.tasks.graph_evaluation.footprint import RANKING_BLOCK, RANKING_THREADS

_MULTIPLY_ADDS = 2**37  # a few seconds on two cores
_COMPARISON_COST = 16  # in multiply-adds
_FEWEST_QUERIES = 256
_SOURCES_AT_ONCE, _CANDIDATES_AT_ONCE = 2**9, 2**10
_TIE = 1e-5  # scores this close differ only by the order in which their products were summed


class Exclusions(NamedTuple):
    """What is no candidate for a source: itself, its known targets, and its own side."""

    dataset: Adjacency
    splits: Adjacency
    sides: np.ndarray


def affordable(queries: np.ndarray, nodes: int, dim: int) -> np.ndarray:
    """All (source, target) rows, or a sample that bounds the work. Sorted by source.

    The queries of one source share their products.
    """
    shuffled = queries[np.random.default_rng(0).permutation(len(queries))]
    costs = np.full(len(queries), _COMPARISON_COST)
    costs[np.unique(shuffled[:, 0], return_index=True)[1]] += dim
    count = np.searchsorted(costs.cumsum(), _MULTIPLY_ADDS // nodes, "right")
    chosen = shuffled[: max(int(count), _FEWEST_QUERIES)]
    return chosen[np.argsort(chosen[:, 0])]


def dot_products(vertex: HostTable, context: HostTable, pairs: np.ndarray) -> np.ndarray:
    """pairs[n, (source, target)] -> [n]: the source's vector times the target's context."""
    return np.concatenate(
        [
            np.vecdot(vertex.vectors(pairs[part, 0]), context.vectors(pairs[part, 1]))
            for part in vertex.chunks(len(pairs))
        ]
    )


def rank_by_vectors(
    queries: np.ndarray,
    exclusions: Exclusions,
    vertex: HostTable,
    context: HostTable,
    biases: np.ndarray,
) -> np.ndarray:
    """The score is vertex . context, plus the candidate's bias."""
    confine_blas()
    return _rank(
        queries,
        exclusions,
        dot_products(vertex, context, queries),
        lambda sources, part: vertex.vectors(sources) @ context.vectors(part).T,
        biases,
        RANKING_BLOCK // vertex.dim,
    )


def rank_by_biases(queries: np.ndarray, exclusions: Exclusions, biases: np.ndarray) -> np.ndarray:
    """Every source has the same scores."""
    zeros = np.zeros((_SOURCES_AT_ONCE, _CANDIDATES_AT_ONCE), np.float32)
    return _rank(queries, exclusions, np.float32(0), lambda *_: zeros, biases, RANKING_BLOCK)


def _rank(
    queries: np.ndarray,
    exclusions: Exclusions,
    own_products: np.ndarray | np.float32,
    products: Callable[[np.ndarray, slice], np.ndarray],
    biases: np.ndarray,
    most_rows: int,
) -> np.ndarray:
    """`queries` are sorted by source. Ties take their mean rank."""
    right = own_products + biases[queries[:, 1]]
    margin = np.float32(_TIE) * (1 + np.abs(right))
    lows, highs = right - margin, right + margin
    sources, starts = np.unique(queries[:, 0], return_index=True)
    bounds = np.append(starts, len(queries))
    height, width = min(most_rows, _SOURCES_AT_ONCE), min(most_rows, _CANDIDATES_AT_ONCE)

    def count(first_node: int, end_node: int) -> np.ndarray:
        halves = np.zeros(len(queries), np.int64)
        for first in range(first_node, end_node, width):
            part = slice(first, min(first + width, end_node))
            for row in range(0, len(sources), height):
                some, spans = sources[row : row + height], bounds[row : row + height + 1]
                block = products(some, part)
                _count(block, biases[part], first, some, spans, exclusions, lows, highs, halves)
        return halves

    pieces = in_parallel(count, len(biases), min(THREADS, RANKING_THREADS))
    return 1 + reduce(np.add, pieces) / 2


@kernel
def _count(
    products: np.ndarray,
    biases: np.ndarray,
    first: int,
    sources: np.ndarray,
    bounds: np.ndarray,
    exclusions: Exclusions,
    lows: np.ndarray,
    highs: np.ndarray,
    halves: np.ndarray,
) -> None:
    """Add 2 to a query's `halves` for each better candidate, and 1 for each tie.

    products[sources, candidates from node `first` on]. Source i has the queries
    `bounds[i]:bounds[i + 1]`.
    """
    scores, sides = np.empty_like(biases), exclusions.sides[first : first + len(biases)]
    for row, source in enumerate(sources):
        side = exclusions.sides[source]
        for i in range(len(scores)):
            scores[i] = products[row, i] + biases[i]
        if side:
            for i in range(len(scores)):
                scores[i] = np.float32(-np.inf) if sides[i] == side else scores[i]
        if first <= source < first + len(scores):
            scores[source - first] = -np.inf
        _exclude_targets(exclusions.dataset, source, first, scores)
        _exclude_targets(exclusions.splits, source, first, scores)
        for query in range(bounds[row], bounds[row + 1]):
            low, high, total = lows[query], highs[query], np.int32(0)
            for i in range(len(scores)):
                total = np.int32(total + np.int32(scores[i] >= low) + np.int32(scores[i] > high))
            halves[query] += total


@inlined
def _exclude_targets(graph: Adjacency, source: int, first: int, scores: np.ndarray) -> None:
    targets = graph.neighbors[graph.offsets[source] : graph.offsets[source + 1]]
    for edge in range(np.searchsorted(targets, first), len(targets)):
        if targets[edge] >= first + len(scores):
            break
        scores[targets[edge] - first] = -np.inf
