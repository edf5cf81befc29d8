"""A few trial walks on the host, for what degrees alone do not tell.

Dead ends make tiles poorer, directed walks pile up in traps, and blocks hold unequal shares of the
pairs: a walk that returns, for one, always lands in a block on the diagonal.
"""

from dataclasses import dataclass

import numpy as np

from gpu_core.devices.cpu.threads import in_parallel
from gpu_core.tasks.nodes.cpu import walks
from gpu_core.tasks.nodes.tiles import MASKS, SIDE, TAILS, TILE_WORDS, Walk

_TRIAL_TILES = 2048
_TRIAL_WALKS = 4096


@dataclass(frozen=True)
class Survey:
    pairs: np.ndarray
    """For each block: the pairs in a tile of walks, or that one walk of a fan lands there."""

    visited: np.ndarray
    """The nodes that the trials stepped on, with repeats. Empty where degrees are exact."""


def survey_walks(graph: walks.Graph, starts: np.ndarray, walk: Walk, key: int) -> Survey:
    if not walk.directed:
        pairs = walk.window * (2 * SIDE - walk.window - 1)
        return Survey(np.full((1, 1), pairs), np.empty(0, np.int32))
    tiles = np.empty((_TRIAL_TILES, TILE_WORDS), np.int32)
    walks.sample_walks(tiles, graph, starts, starts, walk, key, 0, len(tiles))
    total = np.bitwise_count(tiles[:, MASKS:].view(np.uint32)).sum()
    return Survey(np.full((1, 1), total / len(tiles)), tiles[:, :TAILS].ravel())


def survey_fans(
    graph: walks.Graph, starts: np.ndarray, partitions: int, walk: Walk, key: int
) -> Survey:
    rows, trials = len(starts) // partitions, max(_TRIAL_WALKS, 16 * partitions)
    pairs = np.empty((partitions, partitions))
    visited: list[np.ndarray] = []

    def trace(first: int, end: int) -> None:
        paths = np.empty((trials, walk.window), np.int32)
        for head in range(first, end):
            own = starts[head * rows : (head + 1) * rows]
            walks.trace_walks(paths, graph, own, head * rows, walk, key + head)
            nodes = paths[paths >= 0]
            pairs[head] = np.bincount(nodes // rows, minlength=partitions) / trials
            if walk.directed:
                visited.append(nodes[: _TRIAL_WALKS * walk.window])

    in_parallel(trace, partitions)
    return Survey(pairs, np.concatenate([np.empty(0, np.int32), *visited]))
