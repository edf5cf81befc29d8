"""A propagation model's answers, from its exported files."""

from functools import cached_property

import numpy as np

from gpu_core.results.query.embedder import Embedder
from gpu_core.results.query.scorer import LinkSearch
from gpu_core.tasks.graph_evaluation.scorer import LinkScorer


class PropagationScorer(LinkScorer):
    """A link's score is the cosine of its ends."""

    def of_links(self, links: np.ndarray) -> np.ndarray:
        return np.vecdot(self._unit(links[:, 0]), self._unit(links[:, 2]))

    @cached_property
    def embedder(self) -> Embedder:
        from gpu_core.tasks.propagation.embedder import open_embedder  # SciPy is slow to import

        return open_embedder(self._results)

    def link_search(self, relation: int) -> LinkSearch:
        """The plan of a graph's search has room for each target's bias, which here is 0."""
        vectors = np.pad(self._results.vectors, ((0, 0), (0, 1)))
        return LinkSearch(vectors.__getitem__, vectors, cosine=True, sides=self._sides)

    def _scores(self, sources: np.ndarray, part: slice) -> np.ndarray:
        results = self._results
        return self._unit(sources) @ results.vectors[part].T * results.inverse_lengths[part]

    def _unit(self, rows: np.ndarray) -> np.ndarray:
        return self._results.vectors[rows] * self._results.inverse_lengths[rows, None]
