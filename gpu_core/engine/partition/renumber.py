"""A graph in the order of the host's rows."""

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.engine.partition.assignment import Assignment
from gpu_core.ops.adjacency import Adjacency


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
