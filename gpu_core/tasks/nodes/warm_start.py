"""A node model's warm start: old nodes keep their vectors, and new ones join their neighbours."""

import numpy as np

from gpu_core.devices.cpu.threads import kernel
from gpu_core.engine.tables import Tables
from gpu_core.ops.adjacency import Adjacency
from gpu_core.results.warm_start import MOST_HOPS, Match
from gpu_core.tasks.nodes.footprint import CONTEXT, VERTEX

_STEMS = {VERTEX: "embeddings", CONTEXT: "context"}


def initialize(match: Match, graph: Adjacency, directed: bool, tables: Tables) -> None:
    for name, table in tables.items():
        match.copy(_STEMS[name], table)
        rows = np.asarray(table.rows(np.arange(len(match.known), dtype=np.int32)))
        placed = match.known.copy()
        for _ in range(MOST_HOPS):
            if placed.all() or not _spread(graph, directed, placed, table.values, rows):
                break


@kernel
def _spread(
    graph: Adjacency, directed: bool, placed: np.ndarray, values: np.ndarray, rows: np.ndarray
) -> bool:
    """Add to each unplaced node the weighted mean of its placed neighbours, if it has any.

    Its small random start remains, so that nodes with the same neighbours still differ.
    """
    totals = np.zeros(len(placed))
    for summing in (False, True):
        for source in range(len(placed)):
            if placed[source] and not directed:
                continue
            for edge in range(graph.offsets[source], graph.offsets[source + 1]):
                target = graph.neighbors[edge]
                if placed[source] == placed[target]:
                    continue
                old, new = (source, target) if placed[source] else (np.int64(target), source)
                weight = graph.weights[edge] if len(graph.weights) else 1
                if not summing:
                    totals[new] += weight
                    continue
                own, other, share = values[rows[new]], values[rows[old]], weight / totals[new]
                for i in range(len(own)):
                    own[i] += share * other[i]
    placed |= totals > 0
    return bool(totals.any())
