"""A knowledge-graph job's own model, applied to its exported vectors."""

import numpy as np

from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.results.query.scorer import Exported, LinkSearch, Scorer
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS

_NUMBERS_IN_CACHE = 2**16


class TripleScorer(Scorer):
    has_relations = True

    def __init__(self, results: Exported) -> None:
        super().__init__(results)
        self._model = KNOWLEDGE_MODELS[results.model]
        # Not validated: results outlive the version that trained them, and its parameters.
        self._how = self._model.comparison(self._model.params.model_construct(**results.params))

    def queries(self, asked: np.ndarray) -> np.ndarray:
        entities, relations, backwards = asked.T
        forward, inverse = (
            self._results.exported_vectors("relations", column, relations)
            for column in ("vector", "inverse_vector")
        )
        oriented = np.where(backwards[:, None], inverse, forward)
        return self._model.queries(self._results.vectors[entities], oriented)

    def against_all(self, queries: np.ndarray, part: slice) -> np.ndarray:
        return _compare_all(self._how, self._model.parts, queries, self._results.vectors[part])

    def link_search(self, relation: int) -> LinkSearch:
        vectors, parts = self._results.vectors, self._model.parts

        def queries(heads: np.ndarray) -> np.ndarray:
            return self.queries(np.column_stack(np.broadcast_arrays(heads, relation, 0)))

        return LinkSearch(queries, vectors, Metric(self._how, parts, vectors.shape[1] // parts))

    def of_links(self, links: np.ndarray) -> np.ndarray:
        heads, relations, tails = links.T
        queries = self.queries(np.column_stack([heads, relations, np.zeros_like(heads)]))
        return _compare_pairs(self._how, self._model.parts, queries, self._results.vectors[tails])


def _compare_pairs(how: Comparison, parts: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Row by row."""
    if how == Comparison.DOT:
        return np.vecdot(left, right)
    gaps = left - right
    if how == Comparison.EUCLIDEAN:
        return -np.sqrt(np.vecdot(gaps, gaps))
    gaps = gaps.reshape(len(gaps), parts, -1)
    return -np.sqrt(np.einsum("npd,npd->nd", gaps, gaps)).sum(axis=1)


def _compare_all(how: Comparison, parts: int, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A row of scores for each query."""
    if how == Comparison.DOT:
        return queries @ rows.T
    if how == Comparison.MODULI:
        return -_summed_moduli(parts, queries, rows)
    # In float32 this difference would lose the small distances, which are the ones wanted.
    queries, rows = queries.astype(np.float64), rows.astype(np.float64)
    squares = np.vecdot(queries, queries)[:, None] + np.vecdot(rows, rows) - 2 * queries @ rows.T
    return -np.sqrt(squares.clip(0))


def _summed_moduli(parts: int, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """queries[n, dim], rows[m, dim] -> distances[n, m], by blocks of rows that stay in cache."""
    distances = np.empty((len(queries), len(rows)), np.float32)
    step = max(_NUMBERS_IN_CACHE // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        block = np.ascontiguousarray(rows[start : start + step].T)
        gaps = np.empty_like(block)
        moduli, *others = np.split(gaps, parts)
        for query, found in zip(queries, distances[:, start : start + step], strict=True):
            np.subtract(block, query[:, None], out=gaps)
            if others:
                np.square(gaps, out=gaps)
                for other in others:
                    moduli += other
                np.sqrt(moduli, out=moduli)
            else:
                np.abs(moduli, out=moduli)
            moduli.sum(axis=0, out=found)
    return distances
