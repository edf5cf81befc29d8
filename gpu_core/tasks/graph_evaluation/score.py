"""The score of a graph's link, and its prior: the target's degree, and its side.

Evaluation and queries share this. The API runs it, so it needs no Numba and works in chunks, and
its caller says where arrays as long as the graph are kept.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import cast

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.results.chunks import chunks
from gpu_core.results.scorer import Scorer
from gpu_core.tasks.graph_evaluation.ranker.network import Network
from gpu_core.tasks.graph_evaluation.ranker.score import LinkRanker, Signals
from gpu_core.tasks.task import LINK_RANKER

Zeros = Callable[[int, type[np.generic]], np.ndarray]

_MOST_STRAY_SHARE = 0.02
_WIDTH = 64  # short chunks, which stay in the cache


class GraphScorer(Scorer):
    """The cosine of the link's ends. In a two-sided graph, links go to the other side."""

    predicts_links = True

    @property
    def degree_power(self) -> float:
        """This times the log of a target's degree is added to its scores."""
        return 0

    @cached_property
    def biases(self) -> np.ndarray:
        if not self.degree_power:
            return self._model.zeros(len(self.targets), np.float32)
        make = partial(degree_biases, self._graph, self.degree_power, self._model.zeros)
        return self._model.files.derived("biases", make)

    @cached_property
    def sides(self) -> np.ndarray:
        make = partial(find_sides, self._graph, None, self._model.zeros)
        return self._model.files.derived("sides", make)

    @cached_property
    def ranker(self) -> LinkRanker | None:
        """A folder that lacks the job's ranker is refused, since it would give other scores."""
        model = self._model
        if not (LINK_RANKER in model.files or LINK_RANKER in model.manifest.get("checksums", ())):
            return None
        network = Network.read(model.files)
        return LinkRanker(Signals(self, self._graph, network.both_ways, model.scratch), network)

    @property
    def _graph(self) -> Graph:
        return cast(Graph, self._model.require_links())


def degree_biases(graph: Graph, negative_power: float, zeros: Zeros = np.zeros) -> np.ndarray:
    """float64[nodes]: `negative_power` x log weighted degree, from 0 for the least.

    Negative sampling takes this out of vertex . context (Levy and Goldberg 2014).
    """
    totals = zeros(len(graph.ids), np.float64)
    for sources, edges in _edge_chunks(graph):
        weights = 1.0 if graph.weights is None else graph.weights[edges].astype(np.float64)
        np.add.at(totals, sources, weights)
        if graph.directed:
            np.add.at(totals, graph.neighbors[edges], weights)
    parts = [totals[part] for part in chunks(len(totals), _WIDTH)]
    least = min(part.min(initial=np.inf, where=part > 0) for part in parts)
    for part in parts:
        part[:] = negative_power * np.log(np.maximum(part / least, 1))
    return totals


def find_sides(graph: Graph, further: np.ndarray | None, zeros: Zeros = np.zeros) -> np.ndarray:
    """int8[nodes]: 1 on the side where edges start, -1 on the other, and 0 for nodes with no edge.

    All are 0 unless the graph is two-sided. A tree has two sides by chance, so nearly all of the
    `further` edges must agree. Without any, it takes as many edges as nodes, which no forest has,
    or ids such as `left:1` and `right:1`.
    """
    sides = zeros(len(graph.ids), np.int8)
    holds = (_by_direction if graph.directed else _by_two_colors)(graph, sides, zeros)
    if holds and further is not None:
        holds = np.mean(sides[further[:, 0]] * sides[further[:, 1]] > 0) <= _MOST_STRAY_SHARE
    elif holds and not graph.directed and graph.num_edges < np.count_nonzero(sides):
        ends = (graph.ids[int(node)].as_py() for node in (sides.argmax(), sides.argmin()))
        holds = len({name[: name.find(":") + 1] for name in ends}) == 2
    if not holds:
        sides[:] = 0
    return sides


def _by_direction(graph: Graph, sides: np.ndarray, zeros: Zeros) -> bool:
    arriving, strays = zeros(len(sides), np.int64), 0
    for edges in chunks(len(graph.neighbors), _WIDTH):
        np.add.at(arriving, graph.neighbors[edges], 1)
    for part in chunks(len(sides), _WIDTH):
        leaving = _degrees(graph, part)
        sides[part] = np.where(leaving > arriving[part], 1, -np.sign(arriving[part]))
        strays += int(np.minimum(leaving, arriving[part]).sum())
    return strays <= _MOST_STRAY_SHARE * len(graph.neighbors)


def _by_two_colors(graph: Graph, sides: np.ndarray, zeros: Zeros) -> bool:
    """False if there is an odd cycle. By hooking and shortcutting (Shiloach and Vishkin 1982).

    A node's label is twice a node of its component, plus 1 if the two are on opposite sides. It
    falls until it names the component's first node, which is from the file's first column.
    """
    labels, parts = zeros(len(sides), np.uint32), list(chunks(len(sides), _WIDTH))
    for part in parts:
        labels[part] = 2 * np.arange(part.start, part.stop)
    is_settled = False
    while not is_settled:
        is_settled = True
        for sources, edges in _edge_chunks(graph):
            targets = graph.neighbors[edges]
            once = sources < targets
            one, other = labels[sources[once]], labels[targets[once]] ^ 1
            if (one == other ^ 1).any():
                return False
            if (one != other).any():
                is_settled, high = False, np.maximum(one, other)
                np.minimum.at(labels, high >> 1, np.minimum(one, other) ^ (high & 1))
        for own in (labels[part] for part in parts):
            while not np.array_equal(shortcut := labels[own >> 1] ^ (own & 1), own):
                own[:] = shortcut
    for part in parts:
        sides[part] = np.where(labels[part] & 1, -1, 1) * (_degrees(graph, part) > 0)
    return True


def _degrees(graph: Graph, nodes: slice) -> np.ndarray:
    return np.diff(graph.offsets[nodes.start : nodes.stop + 1])


def _edge_chunks(graph: Graph) -> Iterator[tuple[np.ndarray, slice]]:
    """Ranges of `neighbors`, and the source of each edge in them."""
    for nodes in chunks(len(graph.ids), _WIDTH):
        offsets = graph.offsets[nodes.start : nodes.stop + 1]
        for part in chunks(offsets[-1] - offsets[0], _WIDTH):
            start, stop = offsets[0] + part.start, offsets[0] + part.stop
            first, last = np.searchsorted(offsets, [start, stop - 1], "right") - 1
            counts = np.diff(offsets[first : last + 2].clip(start, stop))
            yield np.repeat(nodes.start + np.arange(first, last + 1), counts), slice(start, stop)
