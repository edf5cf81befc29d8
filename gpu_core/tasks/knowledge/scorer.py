"""A knowledge-graph job's own model, applied to its exported vectors."""

import numpy as np

from gpu_core.results.query.scorer import Exported, Scorer
from gpu_core.tasks.knowledge.model import Comparison
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS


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

    def of_links(self, links: np.ndarray) -> np.ndarray:
        heads, relations, tails = links.T
        queries = self.queries(np.column_stack([heads, relations, np.zeros_like(heads)]))
        return _compare_pairs(self._how, self._model.parts, queries, self._results.vectors[tails])


def _compare_pairs(how: Comparison, parts: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Row by row; a single vector is compared with every row."""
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
        return np.stack([_compare_pairs(how, parts, query, rows) for query in queries])
    # In float32 this difference would lose the small distances, which are the ones wanted.
    queries, rows = queries.astype(np.float64), rows.astype(np.float64)
    squares = np.vecdot(queries, queries)[:, None] + np.vecdot(rows, rows) - 2 * queries @ rows.T
    return -np.sqrt(squares.clip(0))
