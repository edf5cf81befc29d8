"""A node model's scores for edges, from its exported vectors."""

from functools import cached_property

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.results.query.embedder import Embedder
from gpu_core.results.query.scorer import LinkSearch
from gpu_core.tasks.graph_evaluation.link_prior import degree_biases
from gpu_core.tasks.graph_evaluation.scorer import LinkScorer


class EdgeScorer(LinkScorer):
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

    @property
    def embedder(self) -> Embedder:
        """As a warm start places a new node."""
        return Embedder(self._results.vectors)

    def link_search(self, relation: int) -> LinkSearch:
        """The bias is one more number of a target, which meets a 1."""
        vectors, (contexts, biases) = self._results.vectors, self._targets
        targets = np.hstack([contexts, biases[:, None]], dtype=np.float32)

        def queries(rows: np.ndarray) -> np.ndarray:
            return np.pad(vectors[rows], ((0, 0), (0, 1)), constant_values=1)

        return LinkSearch(queries, targets, sides=self._sides)

    def _scores(self, sources: np.ndarray, part: slice) -> np.ndarray:
        """vertex . context, plus the target's bias."""
        contexts, biases = self._targets
        scores = self._results.vectors[sources] @ contexts[part].T
        scores += biases[part].astype(np.float32)
        return scores

    @cached_property
    def _targets(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's context vector and bias."""
        power = self._results.params["negative_power"]
        return self._results.mapped_vectors("context"), degree_biases(
            self._graph, power, self._zeros
        )
