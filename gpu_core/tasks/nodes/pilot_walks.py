"""A few pilot walks on the host, for what degrees alone do not tell.

Dead ends make tiles poorer, directed walks pile up in traps, and blocks hold unequal shares of the
pairs: a walk that returns, for one, always lands in a block on the diagonal.
"""

from dataclasses import dataclass

import numpy as np

from gpu_core.devices.cpu.threads import in_parallel
from gpu_core.tasks.nodes.cpu import walks
from gpu_core.tasks.nodes.cpu.kernels import graph_of
from gpu_core.tasks.nodes.footprint import WalkGraph
from gpu_core.tasks.nodes.tiles import MASKS, SIDE, TAILS, TILE_WORDS, Walk

_TRIAL_TILES = 2048
_TRIAL_WALKS = 4096


@dataclass(frozen=True)
class PilotWalks:
    pairs: np.ndarray
    """[partitions, partitions]: the pairs in a tile of walks, or that a fan's walk lands there."""

    visited: np.ndarray
    """The nodes that the trials stepped on, with repeats. Empty where degrees are exact."""


def pilot_walks(
    arrays: WalkGraph[np.ndarray], starts: np.ndarray, walk: Walk, key: int
) -> PilotWalks:
    if not walk.directed:
        pairs = walk.window * (2 * SIDE - walk.window - 1)
        return PilotWalks(np.full((1, 1), pairs), np.empty(0, np.int32))
    tiles = np.empty((_TRIAL_TILES, TILE_WORDS), np.int32)
    walks.sample_walks(tiles, graph_of(arrays), starts, starts, walk, key, 0, len(tiles))
    total = np.bitwise_count(tiles[:, MASKS:].view(np.uint32)).sum()
    return PilotWalks(np.full((1, 1), total / len(tiles)), tiles[:, :TAILS].ravel())


def pilot_fans(
    arrays: WalkGraph[np.ndarray], starts: np.ndarray, partitions: int, walk: Walk, key: int
) -> PilotWalks:
    rows, trials = len(starts) // partitions, max(_TRIAL_WALKS, 16 * partitions)
    graph, pairs = graph_of(arrays), np.empty((partitions, partitions))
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
    return PilotWalks(pairs, np.concatenate([np.empty(0, np.int32), *visited]))
