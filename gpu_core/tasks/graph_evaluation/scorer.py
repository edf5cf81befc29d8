"""What the queries about a graph's links share, whichever way a model scores a pair."""

from functools import cached_property

import numpy as np

from gpu_core.data.datasets import Graph
from gpu_core.results.query.scorer import Scorer, UnsuitableQueryError
from gpu_core.results.query.scratch import on_disk
from gpu_core.tasks.graph_evaluation.link_prior import find_sides


class LinkScorer(Scorer):
    needs_dataset = True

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
        """As evaluation ranks: any other node, and in a two-sided graph one on the other side."""
        scores, sides = self._scores(queries, part), self._sides
        for source, row in zip(queries, scores, strict=True):
            if sides[source]:
                np.putmask(row, sides[part] != -sides[source], -np.inf)
            if part.start <= source < part.stop:
                row[source - part.start] = -np.inf
        return scores

    def _scores(self, sources: np.ndarray, part: slice) -> np.ndarray:
        """[sources, the targets in `part`]"""
        raise NotImplementedError

    @property
    def _graph(self) -> Graph:
        assert isinstance(self._results.dataset, Graph)
        return self._results.dataset

    @cached_property
    def _sides(self) -> np.ndarray:
        return find_sides(self._graph, None, self._zeros)

    def _zeros(self, count: int, dtype: type[np.generic]) -> np.ndarray:
        return on_disk(count, 1, dtype, self._results.scratch)[:, 0]
