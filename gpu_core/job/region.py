"""The data of a probe: a small part of a graph that keeps its local structure, less some edges."""

from dataclasses import replace
from functools import partial

import numpy as np

from gpu_core.data.columns import CHUNK_ROWS, EntryRows, slices
from gpu_core.data.datasets import Graph, SparseVectors, Vectors, places_among
from gpu_core.data.typed_vectors import Features, TypedVectors
from gpu_core.devices.cpu.random import start, uniform
from gpu_core.devices.cpu.threads import in_parallel, kernel, read_only
from gpu_core.results.links import HEAD, TAIL, has_links, links_from
from gpu_core.tasks.graph_evaluation.ranker import PROBE_ARCS, PROBE_NODES
from gpu_core.tasks.graph_evaluation.ranker.paths import arcs_of, degrees_of

_FEWEST_GROWING = 8
_ARCS_OF_A_THREAD = 2**16
_MOST_FOLLOWED = 2**11  # edges of one node, so that a few hubs do not fill a region
_MOST_BACKWARD_STEPS = 8  # each reads all edges of a directed graph


def region_of(graph: Graph, random: np.random.Generator) -> np.ndarray:
    """Ascending nodes: all that have edges, or a breadth-first search from a few random edges."""
    is_free = has_links(graph)["embeddings"]
    if np.count_nonzero(is_free) <= PROBE_NODES and len(graph.neighbors) <= PROBE_ARCS:
        return np.flatnonzero(is_free)
    taken, front, nodes, arcs = [], np.empty(0, np.int64), PROBE_NODES, PROBE_ARCS
    for step in range(PROBE_NODES // _FEWEST_GROWING):
        fresh = _sources_of(graph, random.integers(len(graph.neighbors), size=_FEWEST_GROWING))
        front = np.sort(front if len(front) >= len(fresh) else np.append(front, fresh))
        front = random.permutation(front[is_free[front] & (np.diff(front, prepend=-1) > 0)])
        degrees = degrees_of(graph, front).clip(max=_MOST_FOLLOWED)
        count = min(int(np.searchsorted(degrees.cumsum(), arcs, "right")), nodes)
        taken.append(front[:count])
        if count < len(front):
            break
        is_free[front], nodes, arcs = False, nodes - count, arcs - degrees.sum()
        reached = graph.neighbors[arcs_of(graph, front, degrees)]
        if graph.directed and step < _MOST_BACKWARD_STEPS:
            reached = np.append(reached, _pointing_at(graph, front))
        front = reached[is_free[reached]]
    return np.sort(np.concatenate(taken))


def _sources_of(graph: Graph, arcs: np.ndarray) -> np.ndarray:
    return np.searchsorted(graph.offsets, arcs, "right") - 1


def _pointing_at(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    is_wanted, points = np.zeros((2, len(graph.ids)), bool)
    is_wanted[nodes] = True
    for part in slices(len(graph.neighbors)):
        arcs = part.start + np.flatnonzero(is_wanted[graph.neighbors[part]])
        points[_sources_of(graph, arcs)] = True
    return np.flatnonzero(points)


def subgraph(graph: Graph, nodes: np.ndarray) -> Graph:
    """The ascending `nodes`, and the edges among them."""
    if len(nodes) == len(graph.ids):
        return graph
    numbers = np.full(len(graph.ids), -1, np.int32)
    numbers[nodes] = np.arange(len(nodes))

    def inner_arcs(some: np.ndarray) -> np.ndarray:
        arcs = arcs_of(graph, some, degrees_of(graph, some))
        return arcs[numbers[graph.neighbors[arcs]] >= 0]

    # Hubs may have far more edges than the region keeps, so the nodes are taken a few at a time.
    cuts = np.flatnonzero(np.diff(degrees_of(graph, nodes).cumsum() // CHUNK_ROWS)) + 1
    arcs = np.concatenate(list(map(inner_arcs, np.split(nodes, cuts))))
    offsets = np.append(np.searchsorted(arcs, graph.offsets[nodes]), len(arcs))
    sources, targets = EntryRows(offsets)[:], numbers[graph.neighbors[arcs]]
    weights = None if graph.weights is None else graph.weights[arcs]
    edges = len(targets) if graph.directed else int(np.count_nonzero(sources <= targets))
    return Graph(graph.ids.take(nodes), offsets, targets, weights, graph.directed, edges)


def hide_edges(graph: Graph, share: float, random: np.random.Generator) -> tuple[Graph, np.ndarray]:
    """The graph without about `share` of its edges, and those as links. Each node keeps an edge.

    `hold_out` takes an even share of each node's edges, from which a ranker would learn too much
    about degrees. Here each edge is drawn by itself.
    """
    arrays = read_only(graph.offsets), read_only(graph.neighbors)
    stays, is_linked = np.ones(len(graph.neighbors), bool), np.zeros(len(graph.ids), bool)
    draw = partial(_draw_edges, *arrays, graph.directed, share, random.integers(2**63))
    in_parallel(partial(draw, stays, is_linked), len(is_linked), len(stays) // _ARCS_OF_A_THREAD)
    arcs = np.flatnonzero(~stays)
    drawn = links_from(_sources_of(graph, arcs), 0, graph.neighbors[arcs])
    is_hidden = is_linked[drawn[:, HEAD]] & is_linked[drawn[:, TAIL]]
    stays[arcs] = ~is_hidden
    hidden = drawn[is_hidden & (graph.directed | (drawn[:, HEAD] < drawn[:, TAIL]))]
    weights = None if graph.weights is None else graph.weights[stays]
    offsets = graph.offsets - np.searchsorted(arcs[is_hidden], graph.offsets)
    edges = graph.num_edges - len(hidden)
    return Graph(graph.ids, offsets, graph.neighbors[stays], weights, graph.directed, edges), hidden


@kernel
def _draw_edges(
    offsets: np.ndarray,
    targets: np.ndarray,
    directed: bool,
    share: float,
    key: int,
    stays: np.ndarray,
    is_linked: np.ndarray,
    a: int,
    b: int,
) -> None:
    """Unmark the drawn arcs, and mark the ends of the others. Opposite arcs have one draw."""
    stream = np.empty(1, np.uint64)
    for source in range(a, b):
        for arc in range(offsets[source], offsets[source + 1]):
            target = int(targets[arc])
            if target == source:
                continue
            first = source if directed else min(source, target)
            start(stream, key, first * len(is_linked) + (source + target - first))
            if uniform(stream) < share:
                stays[arc] = False
            elif not (is_linked[source] and is_linked[target]):
                is_linked[source] = is_linked[target] = True


def features_of(graph: Graph, features: Features) -> Features | None:
    """The rows of the graph's nodes, if there are any."""
    if not isinstance(features, TypedVectors):
        return _rows_of(graph, features)
    by_type = {type_: own for type_, it in features.by_type.items() if (own := _rows_of(graph, it))}
    return TypedVectors(by_type) if by_type else None


def _rows_of(graph: Graph, features: Vectors | SparseVectors) -> Vectors | SparseVectors | None:
    rows = np.flatnonzero(places_among(features.ids, graph.ids) >= 0)
    if len(rows) in (0, len(features.ids)):
        return features if len(rows) else None
    ids = features.ids.take(rows)
    if isinstance(features, Vectors):
        categories = None if features.categories is None else features.categories[rows]
        return replace(features, ids=ids, values=features.values[rows], categories=categories)
    own = features.matrix()[rows]
    offsets, indices = own.indptr.astype(np.int64), own.indices.astype(np.int32)
    return SparseVectors(ids, offsets, indices, own.data, features.width)
