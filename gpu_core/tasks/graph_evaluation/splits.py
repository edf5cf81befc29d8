"""The edges that a model is tested on: those of another graph, or some kept out of training."""

import math
from typing import NamedTuple

import numpy as np

from gpu_core.data.datasets import Graph, places_among
from gpu_core.devices.cpu.threads import kernel
from gpu_core.ops.adjacency import Adjacency, find_edge


class Split(NamedTuple):
    edges: np.ndarray
    """int32[n, (source, target)] in the dataset's numbering, without self-loops."""

    unknown: int = 0
    """Further edges, which name a node that the dataset lacks."""

    lacks_direction: bool = False
    """They came from an undirected graph, though the dataset is directed."""


def translate(other: Graph, dataset: Graph) -> Split:
    sources = np.repeat(np.arange(len(other.ids), dtype=np.int32), np.diff(other.offsets))
    stored_twice = not (other.directed or dataset.directed)
    wanted = sources < other.neighbors if stored_twice else sources != other.neighbors
    places = places_among(other.ids, dataset.ids)
    edges = np.stack([places[sources[wanted]], places[other.neighbors[wanted]]], axis=1)
    known = np.minimum(edges[:, 0], edges[:, 1]) >= 0
    unknown = len(edges) - int(np.count_nonzero(known))
    return Split(edges[known], unknown, dataset.directed and not other.directed)


def hold_out(
    graph: Adjacency, directed: bool, count: int, key: int
) -> tuple[Adjacency, np.ndarray]:
    """The rest of the graph, and up to `count` (source, target) rows that it lacks.

    No node loses its last edge, since an untrained vector says nothing about the model.
    """
    arcs = len(graph.neighbors)
    # A stride near the golden section visits every edge once, evenly spread, with no permutation.
    stride = int(arcs * 0.6180339887) + 1
    while math.gcd(stride, arcs) > 1:
        stride += 1
    kept, held = np.ones(arcs, bool), np.empty((count, 2), np.int32)
    offsets, found = _pick(graph, directed, key % arcs, stride, kept, held)
    weights = graph.weights[kept] if len(graph.weights) else graph.weights
    return Adjacency(offsets, graph.neighbors[kept], weights), held[:found]


@kernel
def _pick(
    graph: Adjacency, directed: bool, edge: int, stride: int, kept: np.ndarray, held: np.ndarray
) -> tuple[np.ndarray, int]:
    offsets, neighbors, _ = graph
    touching = np.zeros(len(offsets) - 1, np.int64)
    for node in range(len(touching)):
        touching[node] += offsets[node + 1] - offsets[node]
        if directed:
            for target in neighbors[offsets[node] : offsets[node + 1]]:
                touching[target] += 1

    remaining, found = np.zeros(len(offsets), np.int64), 0
    for _ in range(len(neighbors)):
        if found == len(held):
            break
        edge = (edge + stride) % len(neighbors)
        source, target = np.searchsorted(offsets, edge, side="right") - 1, neighbors[edge]
        if not kept[edge] or source == target or min(touching[source], touching[target]) < 2:
            continue
        kept[edge] = False
        remaining[source + 1] -= 1
        if not directed:
            kept[find_edge(offsets, neighbors, target, source)] = False
            remaining[target + 1] -= 1
        touching[source] -= 1
        touching[target] -= 1
        held[found, 0], held[found, 1] = source, target
        found += 1
    for node in range(len(touching)):
        remaining[node + 1] += remaining[node] + offsets[node + 1] - offsets[node]
    return remaining, found
