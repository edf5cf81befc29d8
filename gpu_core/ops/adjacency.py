"""Passes over a graph's arrays on the host."""

from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.engine.partition.assignment import Assignment


class Adjacency(NamedTuple):
    """As in `Graph`, but `weights` is empty where there are none."""

    offsets: np.ndarray
    neighbors: np.ndarray
    weights: np.ndarray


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


def renumber(graph: Adjacency, assignment: Assignment, keep_sorted: bool) -> Adjacency:
    """The same graph with host rows as its nodes, so that a partition is a range of them."""
    rows = assignment.row_of_node
    if rows is None:
        return graph
    offsets = np.zeros(assignment.rows + 1, np.int64)
    np.cumsum(assignment.by_row(np.diff(graph.offsets)), out=offsets[1:])
    result = Adjacency(offsets, np.empty_like(graph.neighbors), np.empty_like(graph.weights))
    in_parallel(
        lambda *span: _move(graph, result, rows, keep_sorted, *span), len(rows), 8 * THREADS
    )
    return result


@kernel
def _move(old: Adjacency, new: Adjacency, rows: np.ndarray, sort: bool, a: int, b: int) -> None:
    for node in range(a, b):
        start, degree = old.offsets[node], old.offsets[node + 1] - old.offsets[node]
        first = new.offsets[rows[node]]
        for i in range(degree):
            new.neighbors[first + i] = rows[old.neighbors[start + i]]
            if len(old.weights):
                new.weights[first + i] = old.weights[start + i]
        if sort:
            _heapsort(new, first, degree)


@inlined
def _swap(graph: Adjacency, a: int, b: int) -> None:
    graph.neighbors[a], graph.neighbors[b] = graph.neighbors[b], graph.neighbors[a]
    if len(graph.weights):
        graph.weights[a], graph.weights[b] = graph.weights[b], graph.weights[a]


@inlined
def _heapsort(graph: Adjacency, first: int, size: int) -> None:
    """In place and with the weights: an argsort would allocate for every node."""
    heap, unbuilt = graph.neighbors[first:], size // 2
    while size > 1:
        if unbuilt:
            unbuilt -= 1
        else:
            size -= 1
            _swap(graph, first, first + size)
        parent = unbuilt
        while 2 * parent + 1 < size:
            child = 2 * parent + 1
            if child + 1 < size and heap[child + 1] > heap[child]:
                child += 1
            if heap[child] <= heap[parent]:
                break
            _swap(graph, first + parent, first + child)
            parent = child
