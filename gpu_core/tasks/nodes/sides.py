"""Recognising a two-sided graph, such as one of users and items."""

import numpy as np

from gpu_core.devices.cpu.threads import kernel
from gpu_core.ops.adjacency import Adjacency, degrees

_MOST_STRAY_SHARE = 0.02


def find_sides(graph: Adjacency, directed: bool, edges: np.ndarray) -> np.ndarray:
    """int8[nodes]: 1 on the side where edges start, -1 on the other, and 0 for nodes with no edge.

    All are 0 unless the graph is two-sided, and nearly all of the further `edges` agree: a tree
    has two sides by chance.
    """
    if directed:
        leaving, arriving = degrees(graph)
        sides = np.where(leaving > arriving, np.int8(1), -(arriving > 0).astype(np.int8))
        strays = np.minimum(leaving, arriving).sum() / len(graph.neighbors)
    else:
        sides, strays = _two_colors(graph), 0
    contradicting = np.mean(sides[edges[:, 0]] * sides[edges[:, 1]] > 0)
    return sides if max(strays, contradicting) <= _MOST_STRAY_SHARE else np.zeros_like(sides)


@kernel
def _two_colors(graph: Adjacency) -> np.ndarray:
    """By breadth-first search; all 0 if there is an odd cycle.

    Nodes are numbered as they appear, so each component's first is from the file's first column.
    """
    offsets, neighbors, _ = graph
    sides, queue = np.zeros(len(offsets) - 1, np.int8), np.empty(len(offsets) - 1, np.int32)
    for root in range(len(sides)):
        if sides[root] or offsets[root] == offsets[root + 1]:
            continue
        sides[root], queue[0], taken, queued = 1, root, 0, 1
        while taken < queued:
            node = queue[taken]
            taken += 1
            for neighbor in neighbors[offsets[node] : offsets[node + 1]]:
                if not sides[neighbor]:
                    sides[neighbor], queue[queued] = -sides[node], neighbor
                    queued += 1
                elif sides[neighbor] == sides[node] and neighbor != node:
                    return np.zeros_like(sides)
    return sides
