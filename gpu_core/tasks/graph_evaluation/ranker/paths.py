"""The short paths from one node, counted with NumPy. `shortlists.py` does it for many nodes.

A source gives each neighbour a share of 1, or in proportion to the edge's weight, and those divide
their shares among their own neighbours. What arrives is the resource allocation. A third step
passes that on, times the root of each node's degree. A step begins with the nodes that have the
most to pass along each edge, and ends before the one that would take it over `MOST_ARCS`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.results.chunks import look_up
from gpu_core.results.ranking import best_first
from gpu_core.tasks.graph_evaluation.ranker import MOST_ARCS

DIRECT, COMMON, ALLOCATION, THREE_STEPS = range(COUNTS := 4)
"""The counts of a pair: an edge's share, common neighbours, resource allocation, paths of three."""

THREE_STEPS_PROMISE = 0.5
"""A target's promise, by which it is shortlisted, is this times its `THREE_STEPS`, plus its
`DIRECT` and its `ALLOCATION`.
"""

_NODES_WORTH_A_SORTED_ARC = 8


def degrees_of(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    return graph.offsets[1:][nodes] - graph.offsets[nodes]


def arcs_of(graph: Graph, nodes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The places in `neighbors` of the first `degrees` edges of each node."""
    arcs = np.repeat(graph.offsets[nodes] + degrees - degrees.cumsum(), degrees)
    return arcs + np.arange(len(arcs))


class Reach(NamedTuple):
    """The nodes up to three steps from a source."""

    nodes: np.ndarray
    """Ascending."""

    counts: np.ndarray
    """[COUNTS, nodes]"""

    @classmethod
    def of(cls, graph: Graph, source: int) -> "Reach":
        """`graph` is undirected."""
        start, stop = graph.offsets[source : source + 2].tolist()
        edges = slice(start, stop, -((start - stop) // MOST_ARCS) or 1)
        first = graph.neighbors[edges]
        shares = np.ones(len(first))
        if graph.weights is not None and len(first):
            shares = graph.weights[edges] / graph.weights[edges].mean(dtype=np.float64)

        targets, arriving = _step(graph, source, first, shares, 0)
        second, places = _numbered(targets, len(graph.ids))
        common, allocation = np.bincount(places), np.bincount(places, arriving)

        targets, arriving = _step(graph, source, second, allocation, 0.5)
        nodes, places = _numbered(np.concatenate([first, second, targets]), len(graph.ids))
        counts, third = np.zeros((COUNTS, len(nodes))), len(first) + len(second)
        counts[DIRECT, places[: len(first)]] = shares
        counts[COMMON : ALLOCATION + 1, places[len(first) : third]] = common, allocation
        counts[THREE_STEPS] = np.bincount(places[third:], arriving, len(nodes))
        return cls(nodes, counts)

    def to(self, targets: np.ndarray) -> np.ndarray:
        """[targets, COUNTS]"""
        counts = np.zeros((len(targets), COUNTS))
        wanted, places = look_up(targets, self.nodes)
        counts[wanted] = self.counts.T[places]
        return counts

    def most_promising(self, count: int, allows: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        direct, _, allocation, three_steps = self.counts
        allowed = allows(self.nodes)
        promise = direct + allocation + THREE_STEPS_PROMISE * three_steps
        return best_first(self.nodes[allowed], promise[allowed], count)[0]


def _step(
    graph: Graph, source: int, nodes: np.ndarray, shares: np.ndarray, degree_power: float
) -> tuple[np.ndarray, np.ndarray]:
    """The target of each edge that is followed from the `nodes`, and the share that it carries."""
    others = nodes != source
    nodes, shares = nodes[others], shares[others]
    degrees = degrees_of(graph, nodes)
    if degrees.sum() > MOST_ARCS:
        order = best_first(np.arange(len(nodes)), shares / degrees, len(nodes))[0]
        taken = order[: np.searchsorted(degrees[order].cumsum(), MOST_ARCS, "right")]
        nodes, shares, degrees = nodes[taken], shares[taken], degrees[taken]
    arcs, shares = arcs_of(graph, nodes, degrees), shares * degrees**degree_power
    if graph.weights is None:
        return graph.neighbors[arcs], np.repeat(shares / degrees, degrees)
    weights = graph.weights[arcs].astype(np.float64)
    strengths = np.add.reduceat(weights, degrees.cumsum() - degrees)
    return graph.neighbors[arcs], np.repeat(shares / strengths, degrees) * weights


def _numbered(nodes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct `nodes`, which are below `count`, and the place of each among them."""
    if count > _NODES_WORTH_A_SORTED_ARC * len(nodes) + MOST_ARCS:
        return np.unique(nodes, return_inverse=True)
    nodes, marks, places = nodes.astype(np.intp), np.zeros(count, bool), np.empty(count, np.intp)
    marks[nodes] = True
    distinct = np.flatnonzero(marks)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[nodes]
