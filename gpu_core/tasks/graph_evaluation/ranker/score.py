"""The ranker's score for a link, and its list for one query. The API runs this."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from gpu_core.data.context import BuildContext
from gpu_core.data.datasets import Graph
from gpu_core.data.readers.build import undirected
from gpu_core.results.chunks import WORKING_BYTES, look_up, places_in
from gpu_core.results.links import HEAD, TAIL, links_from
from gpu_core.results.ranking import Best, best_first
from gpu_core.results.scorer import Scorer
from gpu_core.tasks.graph_evaluation.ranker import shortlist_depth
from gpu_core.tasks.graph_evaluation.ranker.network import Network
from gpu_core.tasks.graph_evaluation.ranker.paths import (
    ALLOCATION,
    COMMON,
    COUNTS,
    DIRECT,
    THREE_STEPS,
    Reach,
    degrees_of,
)

VECTORS_SIGNAL = 1
FLOOR = 1e-3  # added to a share before its logarithm is taken


class Signals:
    """What the network is told about a link."""

    def __init__(
        self, scorer: Scorer, graph: Graph, both_ways: bool, scratch: Path | None = None
    ) -> None:
        """`both_ways` is as in a `Network`."""
        self.scorer, self.graph, self.both_ways = scorer, graph, both_ways
        if scratch and graph.directed:
            scratch.mkdir(parents=True, exist_ok=True)
        self.undirected = undirected(graph, BuildContext(WORKING_BYTES, scratch))

    def of(self, links: np.ndarray, by_vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The links, the vectors' scores and counts[links, COUNTS] -> float32[signals, links]"""
        ends = links[:, ::2].T
        logged = [
            1 + counts[:, COMMON],
            FLOOR + counts[:, ALLOCATION],
            FLOOR + counts[:, THREE_STEPS],
            # No node without edges was fitted on, so one that only features have passes for a leaf.
            *np.maximum(degrees_of(self.undirected, ends), 1),
        ]
        if self.graph.directed:  # whether the edge runs the other way, and the edges that leave
            logged += [1 + (counts[:, DIRECT] > 0), *(1 + degrees_of(self.graph, ends))]
        signals = np.empty((2 + len(logged) + self.both_ways, len(links)), np.float32)
        signals[0], signals[VECTORS_SIGNAL] = 1, by_vectors
        np.log(np.array(logged, np.float32), out=signals[2:][: len(logged)])
        if self.both_ways:
            signals[-1] = self.scorer.of_links(links[:, ::-1])
        return signals


class LinkRanker:
    """A `Reranker` for a model of a graph."""

    depth = staticmethod(shortlist_depth)

    def __init__(self, signals: Signals, network: Network) -> None:
        self.signals, self.network = signals, network

    def of_links(self, links: np.ndarray) -> np.ndarray:
        order, counts = np.argsort(links[:, HEAD]), np.empty((len(links), COUNTS), np.float32)
        sources, starts = np.unique(links[order, HEAD], return_index=True)
        for source, own in zip(sources.tolist(), np.split(order, starts[1:]), strict=False):
            counts[own] = Reach.of(self.signals.undirected, source).to(links[own, TAIL])
        by_vectors = self.signals.scorer.of_links(links)
        return self.network.scores(self.signals.of(links, by_vectors, counts))

    def rerank(
        self, source: int, best: Best, k: int, allows: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        def is_further(nodes: np.ndarray) -> np.ndarray:
            allowed = allows(nodes)
            allowed[look_up(np.append(best.rows, source), nodes)[1]] = False
            allowed[places_in(best.excluded, nodes)] = False
            return allowed

        reach = Reach.of(self.signals.undirected, source)
        further = reach.most_promising(self.depth(k), is_further)
        links = links_from(source, 0, targets := np.concatenate([best.rows, further]))
        added = self.signals.scorer.of_links(links[len(best.rows) :])
        signals = self.signals.of(links, np.concatenate([best.scores, added]), reach.to(targets))
        best.rows, best.scores = best_first(targets, self.network.scores(signals), k)
