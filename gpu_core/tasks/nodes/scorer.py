"""A node model's scores for edges, from its exported vectors."""

from functools import cached_property

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.results.query.scorer import Scorer, UnsuitableQueryError
from gpu_core.results.query.scratch import on_disk
from gpu_core.tasks.graph_evaluation.link_prior import degree_biases, find_sides


class EdgeScorer(Scorer):
    needs_dataset = True

    def of_links(self, links: np.ndarray) -> np.ndarray:
        """The source's vector times the target's context, and for an undirected edge both ways."""
        results, (sources, _, targets) = self._results, links.T
        if not isinstance(results.dataset, Graph):
            return super().of_links(links)
        contexts = results.exported_vectors("context", "vector", np.concatenate([sources, targets]))
        of_sources, of_targets = np.split(contexts, 2)
        scores = np.vecdot(results.vectors[sources], of_targets)
        if not results.dataset.directed:
            scores += np.vecdot(results.vectors[targets], of_sources)
        return scores

    def queries(self, asked: np.ndarray) -> np.ndarray:
        """The sources' rows."""
        if not isinstance(self._results.dataset, Graph):
            return super().queries(asked)
        sources, _, backwards = asked.T
        if backwards.any():
            raise UnsuitableQueryError(
                "A node model ranks the links from a node. Give it as `head`, and no `tail`."
            )
        return sources

    def against_all(self, queries: np.ndarray, part: slice) -> np.ndarray:
        """As evaluation ranks: vertex . context plus the target's bias, on the other side."""
        contexts, biases, sides = self._targets
        scores = self._results.vectors[queries] @ contexts[part].T
        scores += biases[part].astype(np.float32)
        for source, row in zip(queries, scores, strict=True):
            if sides[source]:
                np.putmask(row, sides[part] != -sides[source], -np.inf)
            if part.start <= source < part.stop:
                row[source - part.start] = -np.inf
        return scores

    @cached_property
    def _targets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each node's context vector, bias and side."""
        results, graph = self._results, self._results.dataset
        assert isinstance(graph, Graph)

        def zeros(count: int, dtype: type[np.generic]) -> np.ndarray:
            return on_disk(count, 1, dtype, results.scratch)[:, 0]

        return (
            results.mapped_vectors("context"),
            degree_biases(graph, results.params["negative_power"], zeros),
            find_sides(graph, None, zeros),
        )
