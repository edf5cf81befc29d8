"""A node model's score for an edge, from its exported vectors."""

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.results.query.scorer import Scorer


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
