"""Link prediction: the AUC of a split's edges against random pairs, and their filtered ranks."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.data.readers.build import build_graph
from gpu_core.devices.cpu.threads import kernel
from gpu_core.engine.tables import HostTable
from gpu_core.ops.adjacency import Adjacency, adjacency_of, find_edge, in_degrees
from gpu_core.spec.errors import EvaluationError
from gpu_core.tasks.graph_evaluation import ranking
from gpu_core.tasks.graph_evaluation.footprint import MAX_SCORED_EDGES
from gpu_core.tasks.graph_evaluation.link_prior import degree_biases, find_sides
from gpu_core.tasks.graph_evaluation.splits import Split
from gpu_core.tasks.runner import Evaluation, Warn, scores_of_ranks
from gpu_core.tasks.task import MAX_VALIDATION_EDGES

_FEWEST_RANDOM_PAIRS = 10_000


class LinkEvaluator:
    def __init__(
        self,
        dataset: Graph,
        training: Adjacency,
        splits: Mapping[str, Split],
        negative_power: float,
        vertex: HostTable,
        context: HostTable,
    ) -> None:
        """`training` is `dataset` without the split `holdout`."""
        self._dataset, self._training, self._splits = dataset, training, splits
        self._negative_power, self._vertex, self._context = negative_power, vertex, context

    def evaluations(self) -> dict[str, Evaluation]:
        return {name: partial(self._evaluate, name) for name in self._splits}

    def validation_scores(self, metric: str) -> np.ndarray:
        edges = self._splits["valid"].edges
        edges = edges[:: -(-len(edges) // MAX_VALIDATION_EDGES)]
        exclusions = self._exclusions(edges)
        if metric == "auc":
            return self._aucs(edges, exclusions)
        return scores_of_ranks(self._ranks(self._queries(edges), exclusions), metric)

    def _exclusions(self, edges: np.ndarray) -> ranking.Exclusions:
        whole = adjacency_of(self._dataset)
        return ranking.Exclusions(whole, self._given, find_sides(self._dataset, edges))

    def _queries(self, edges: np.ndarray) -> np.ndarray:
        queries = edges if self._dataset.directed else np.concatenate([edges, edges[:, ::-1]])
        return ranking.affordable(queries, self._vertex.count, self._vertex.dim)

    def _ranks(self, queries: np.ndarray, exclusions: ranking.Exclusions) -> np.ndarray:
        tables = (self._vertex, self._context)
        return ranking.rank_by_vectors(queries, exclusions, *tables, self._biases())

    def _evaluate(self, name: str, warn: Warn) -> dict[str, float]:
        split, directed = self._splits[name], self._dataset.directed
        self._check(name, warn)
        edges = split.edges[:: -(-len(split.edges) // MAX_SCORED_EDGES)]
        if len(edges) < len(split.edges):
            warn(f"The AUC used a sample of {len(edges):,} edges of `{name}`.")
        exclusions = self._exclusions(edges)
        auc = float(self._aucs(edges, exclusions).mean())

        ways, queries = 1 if directed else 2, self._queries(edges)
        if len(queries) < ways * len(split.edges):
            warn(
                f"`mrr` and `hits_at_10` used a sample of {len(queries):,} of the "
                f"{ways * len(split.edges):,} rankings of `{name}`."
            )
        ranks = self._ranks(queries, exclusions)
        arriving = in_degrees(self._training) if directed else np.diff(self._training.offsets)
        by_degree = ranking.rank_by_biases(queries, exclusions, arriving.astype(np.float32))
        known = len(split.edges) / (len(split.edges) + split.unknown)
        metrics = {
            "auc": auc,
            "mrr": known * float(np.mean(1 / ranks)),
            "hits_at_10": known * float(np.mean(ranks <= 10)),
            "baseline_mrr": known * float(np.mean(1 / by_degree)),
        }
        if name != "holdout":
            metrics["unknown_edges"] = float(split.unknown)
        prefix = "valid_" if name == "valid" else ""
        return {prefix + key: value for key, value in metrics.items()}

    def _check(self, name: str, warn: Warn) -> None:
        split = self._splits[name]
        if not len(split.edges):
            raise EvaluationError(
                "no edge could be held out, because each is the last one of some node. "
                "Link prediction needs a denser graph"
                if name == "holdout"
                else "no edge links two nodes of the dataset. Ids are compared as case-sensitive "
                "text, and both files need the same `bipartite` option"
            )
        if name == "holdout":
            return
        if split.unknown:
            warn(f"{split.unknown:,} edges of `{name}` have unknown names, and count as misses.")
        if split.lacks_direction:
            warn(
                f"The dataset is directed and `{name}` is not, so each of its edges counts both "
                "ways. Upload it with directed=true."
            )
        if seen := np.count_nonzero(_linked(self._training, split.edges)):
            warn(
                f"{seen:,} of the {len(split.edges):,} edges of `{name}` are also in the training "
                "graph, which makes its figures too good."
            )

    @cached_property
    def _given(self) -> Adjacency:
        """The edges of `valid` and `test`, which the dataset lacks but which are just as true."""
        given = [split.edges for name, split in self._splits.items() if name != "holdout"]
        if not given:
            return adjacency_of(self._dataset)
        sources, targets = np.concatenate(given).T
        dataset = self._dataset
        return adjacency_of(build_graph(dataset.ids, sources, targets, None, dataset.directed))

    def _biases(self) -> np.ndarray:
        offsets, neighbors, weights = self._training
        training = replace(
            self._dataset,
            offsets=offsets,
            neighbors=neighbors,
            weights=weights if len(weights) else None,
        )
        return degree_biases(training, self._negative_power).astype(np.float32)

    def _aucs(self, edges: np.ndarray, exclusions: ranking.Exclusions) -> np.ndarray:
        """The share of random unlinked pairs that each edge outscores."""
        others = _random_pairs(exclusions.sides, max(len(edges), _FEWEST_RANDOM_PAIRS))
        known = _linked(exclusions.dataset, others) | _linked(exclusions.splits, others)
        others = others[~known & (others[:, 0] != others[:, 1])]
        if not len(others):
            raise EvaluationError(
                "nearly all pairs of nodes that could be linked are, so there is nothing to predict"
            )
        true, false = self._scores(edges), np.sort(self._scores(others))
        beaten = np.searchsorted(false, true, "left") + np.searchsorted(false, true, "right")
        return beaten / (2 * len(false))

    def _scores(self, pairs: np.ndarray) -> np.ndarray:
        """As the query `score` gives them."""
        one_way = partial(ranking.dot_products, self._vertex, self._context)
        return one_way(pairs) + (0 if self._dataset.directed else one_way(pairs[:, ::-1]))


def _random_pairs(sides: np.ndarray, count: int) -> np.ndarray:
    """int32[count, 2], from one side to the other where there are sides."""
    random = np.random.default_rng(0)
    if not sides.any():
        return random.integers(len(sides), size=(count, 2), dtype=np.int32)
    ends = [random.choice(np.flatnonzero(sides == side), count) for side in (1, -1)]
    return np.stack(ends, axis=1, dtype=np.int32)


@kernel
def _linked(graph: Adjacency, pairs: np.ndarray) -> np.ndarray:
    linked = np.empty(len(pairs), np.bool_)
    for index, (source, target) in enumerate(pairs):
        linked[index] = find_edge(graph.offsets, graph.neighbors, source, target) >= 0
    return linked
