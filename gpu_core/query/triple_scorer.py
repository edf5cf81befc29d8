"""A knowledge-graph job's own model, applied to its exported vectors."""

import numpy as np

from gpu_core.query.comparisons import compare_all, compare_pairs
from gpu_core.query.results import Results, UnsuitableQueryError
from gpu_core.tasks.knowledge.models import KNOWLEDGE_MODELS


class TripleScorer:
    def __init__(self, results: Results) -> None:
        if results.model not in KNOWLEDGE_MODELS:
            raise UnsuitableQueryError(
                f"A {results.model} job has no relations. Score edges without one; for likely "
                "new edges, ask for neighbors and exclude the linked ones."
            )
        self._results = results
        self._model = KNOWLEDGE_MODELS[results.model]
        # Not validated: results outlive the version that trained them, and its parameters.
        self._how = self._model.comparison(self._model.params.model_construct(**results.params))

    def queries(self, asked: np.ndarray) -> np.ndarray:
        """For each row of (entity, relation, whether the head is asked for)."""
        entities, relations, backwards = asked.T
        forward, inverse = (
            self._results.exported_vectors("relations", column, relations)
            for column in ("vector", "inverse_vector")
        )
        oriented = np.where(backwards[:, None], inverse, forward)
        return self._model.queries(self._results.vectors[entities], oriented)

    def against_all(self, queries: np.ndarray, part: slice) -> np.ndarray:
        return compare_all(self._how, self._model.parts, queries, self._results.vectors[part])

    def of_triples(self, triples: np.ndarray) -> np.ndarray:
        heads, relations, tails = triples.T
        queries = self.queries(np.column_stack([heads, relations, np.zeros_like(heads)]))
        return compare_pairs(self._how, self._model.parts, queries, self._results.vectors[tails])
