"""Ranks by the simple rule of resource allocation: the sum of 1 / degree over common neighbours."""

from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.ops.adjacency import Adjacency, find_edge
from gpu_core.tasks.graph_evaluation import RANKING_BLOCK, RANKING_THREADS
from gpu_core.tasks.graph_evaluation.ranking import Exclusions, bounds_of, halves_among, ties_with

_SCALE = 1e4  # so that small shares are not taken for ties


def rank_by_allocation(queries: np.ndarray, exclusions: Exclusions, graph: Adjacency) -> np.ndarray:
    """`graph` is undirected, and has no sides. `queries` are in the order of their sources."""
    sources, halves = np.unique(queries[:, 0]), np.zeros(len(queries), np.int64)
    bounds, ties = bounds_of(sources, queries), ties_with(_allocations(graph, queries))
    threads, width = min(THREADS, RANKING_THREADS), min(len(exclusions.sides), RANKING_BLOCK)
    arguments = graph, sources, bounds, exclusions, *ties, halves, width, threads
    in_parallel(lambda thread, _: _count_allocations(*arguments, thread), threads, threads)
    return 1 + halves / 2


class _Block(NamedTuple):
    """The scores of the candidates from node `first` on, and the places of those that are not 0."""

    sums: np.ndarray
    reached: np.ndarray
    first: int


@kernel
def _count_allocations(
    graph: Adjacency,
    sources: np.ndarray,
    bounds: np.ndarray,
    exclusions: Exclusions,
    lows: np.ndarray,
    highs: np.ndarray,
    halves: np.ndarray,
    width: int,
    threads: int,
    thread: int,
) -> None:
    """Add to the `halves` of one thread's sources. Only candidates that they reach are visited."""
    sums, scores = np.zeros(width, np.float32), np.empty(width, np.float32)
    reached, nodes = np.empty(width + 1, np.int32), len(exclusions.sides)
    (offsets, neighbors, _), (_, dataset, splits, _) = graph, exclusions
    for row in range(thread, len(sources), threads):
        source, unreached, never = sources[row], nodes, np.float32(-np.inf)
        for first in range(0, nodes, width):
            block, count = _Block(sums, reached, first), 0
            if 0 <= source - first < width:
                sums[source - first], reached[0], count = never, source - first, 1
            count = _add_to_targets(dataset, source, never, block, count)
            count = _add_to_targets(splits, source, never, block, count)
            for middle in neighbors[offsets[source] : offsets[source + 1]]:
                share = np.float32(_SCALE / (offsets[middle + 1] - offsets[middle]))
                count = _add_to_targets(graph, middle, share, block, count)
            for i in range(count):
                scores[i], sums[reached[i]] = sums[reached[i]], 0
            for query in range(bounds[row], bounds[row + 1]):
                halves[query] += halves_among(scores[:count], lows[query], highs[query])
            unreached -= count
        for query in range(bounds[row], bounds[row + 1]):
            halves[query] += unreached * (lows[query] <= 0)


@inlined
def _add_to_targets(graph: Adjacency, node: int, share: float, block: _Block, count: int) -> int:
    """Returns how many of the block's candidates have been reached now."""
    targets = graph.neighbors[graph.offsets[node] : graph.offsets[node + 1]]
    for edge in range(np.searchsorted(targets, block.first), len(targets)):
        place = targets[edge] - block.first
        if place >= len(block.sums):
            break
        block.reached[count] = place
        count += block.sums[place] == 0
        block.sums[place] += share
    return count


@kernel
def _allocations(graph: Adjacency, links: np.ndarray) -> np.ndarray:
    """What `_count_allocations` gives each link."""
    offsets, neighbors, _ = graph
    sums = np.zeros(len(links), np.float32)
    for link in range(len(links)):
        one, other = links[link, 0], links[link, 2]
        if offsets[one + 1] - offsets[one] > offsets[other + 1] - offsets[other]:
            one, other = other, one
        for middle in neighbors[offsets[one] : offsets[one + 1]]:
            if find_edge(offsets, neighbors, other, middle) >= 0:
                sums[link] += np.float32(_SCALE / (offsets[middle + 1] - offsets[middle]))
    return sums
