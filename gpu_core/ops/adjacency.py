"""Passes over a graph's compressed sparse rows (CSR) on the host."""

from typing import NamedTuple

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.devices.cpu.threads import inlined, kernel


class Adjacency(NamedTuple):
    """As in `Graph`, but `weights` is empty where there are none."""

    offsets: np.ndarray
    neighbors: np.ndarray
    weights: np.ndarray


def adjacency_of(graph: Graph) -> Adjacency:
    weights = np.empty(0, np.float32) if graph.weights is None else graph.weights
    return Adjacency(graph.offsets, graph.neighbors, weights)


@inlined
def find_edge(offsets: np.ndarray, neighbors: np.ndarray, source: int, target: int) -> int:
    """Its place in `neighbors`, or -1."""
    low, high = offsets[source], offsets[source + 1]
    while low < high:
        middle = (low + high) >> 1
        if neighbors[middle] == target:
            return middle
        if neighbors[middle] < target:
            low = middle + 1
        else:
            high = middle
    return -1


def degrees(graph: Adjacency) -> tuple[np.ndarray, np.ndarray]:
    """How many edges leave each node, and how many arrive."""
    return _sum_weights(graph._replace(weights=graph.weights[:0]))


def strengths(graph: Adjacency, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the edges that leave each node, and of all that touch it, as shares of 1."""
    if directed or len(graph.weights):
        leaving, arriving = _sum_weights(graph)
    else:
        leaving = arriving = np.diff(graph.offsets)
    total = leaving.sum()
    starts = (leaving / total).astype(np.float32)
    return starts, ((leaving + arriving) / (2 * total)).astype(np.float32) if directed else starts


@kernel
def _sum_weights(graph: Adjacency) -> tuple[np.ndarray, np.ndarray]:
    leaving, arriving = np.zeros(len(graph.offsets) - 1), np.zeros(len(graph.offsets) - 1)
    for node in range(len(leaving)):
        for edge in range(graph.offsets[node], graph.offsets[node + 1]):
            weight = graph.weights[edge] if len(graph.weights) else 1
            leaving[node] += weight
            arriving[graph.neighbors[edge]] += weight
    return leaving, arriving
