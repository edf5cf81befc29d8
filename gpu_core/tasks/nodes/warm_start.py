"""A node model's warm start: old nodes keep their vectors, and new ones join their neighbours."""

import numpy as np

from gpu_core.devices.cpu.threads import kernel
from gpu_core.engine.tables import Tables
from gpu_core.ops.adjacency import Adjacency
from gpu_core.results.warm_start import MOST_HOPS, WarmStart
from gpu_core.tasks.nodes.footprint import CONTEXT, VERTEX

_MOST_SHRINKAGE, _MANY_NEW, _PAIRS_TO_GROW_BACK = 0.4, 0.1, 1800  # the last is for each node
_STEMS = {VERTEX: "embeddings", CONTEXT: "context"}


def initialize(
    warm: WarmStart,
    graph: Adjacency,
    directed: bool,
    linked: np.ndarray,
    pairs: float,
    tables: Tables,
) -> None:
    """Set the starting vectors for a run of `pairs` pairs.

    `linked` marks the nodes with an edge.
    """
    match, kept = warm.nodes, _kept_length(warm, linked, pairs)
    for name, table in tables.items():
        match.copy(_STEMS[name], table)
        rows = np.asarray(table.rows(np.arange(len(match.known), dtype=np.int32)))
        placed = match.known.copy()
        values = table.values.astype(np.float32, copy=False)  # Numba has no float16
        for _ in range(MOST_HOPS):
            if placed.all() or not _spread(graph, directed, placed, values, rows):
                break
        match.placed = placed
        if kept < 1 or values is not table.values:
            np.multiply(values, kept, out=table.values)
        del values


def _kept_length(warm: WarmStart, linked: np.ndarray, pairs: float) -> float:
    """Shrunken vectors take in a changed graph better (Ash and Adams 2020), and keep their cosines.

    They shrink with the share of new nodes, and only as far as the run lets them grow back.
    """
    known = warm.nodes.known
    if not warm.lr_scales(warm.nodes).all():  # frozen
        return 1
    new = float(np.mean(linked & ~known))  # a node without edges changes nothing
    return 1 - _MOST_SHRINKAGE * min(1, new / _MANY_NEW, pairs / len(known) / _PAIRS_TO_GROW_BACK)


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
