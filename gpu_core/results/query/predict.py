"""The likeliest heads or tails of incomplete triples."""

import numpy as np

from gpu_core.data.datasets import Triples
from gpu_core.results.query.chunks import chunks
from gpu_core.results.query.known_links import known_answers
from gpu_core.results.query.ranking import NO_ROWS, Best
from gpu_core.results.query.results import Results
from gpu_core.results.query.schemas import Prediction, PredictRequest

_QUERIES_AT_ONCE = 128


def predict(results: Results, request: PredictRequest) -> list[Prediction]:
    queries = request.queries
    entities, unknown_entities = results.ids.look_up([query.entity for query in queries])
    relations, unknown_relations = results.relations.look_up([query.relation for query in queries])
    predictions = [
        Prediction(
            query=query,
            error=unknown_entities.get(query.entity) or unknown_relations.get(query.relation),
        )
        for query in queries
    ]
    answerable = [prediction for prediction in predictions if not prediction.error]
    for start in range(0, len(answerable), _QUERIES_AT_ONCE):
        batch = answerable[start : start + _QUERIES_AT_ONCE]
        asked = [
            (entities[each.query.entity], relations[each.query.relation], each.query.head is None)
            for each in batch
        ]
        rankings = _rank(results, np.array(asked), request)
        for prediction, best in zip(batch, rankings, strict=True):
            prediction.items = results.ids.candidates(best)
    return predictions


def _rank(results: Results, asked: np.ndarray, request: PredictRequest) -> list[Best]:
    excluded = [NO_ROWS] * len(asked)
    if request.filter_known and isinstance(results.dataset, Triples):
        excluded = known_answers(results.dataset, asked)
    rankings, scorer = [Best(request.k, rows) for rows in excluded], results.scorer
    queries = scorer.queries(asked)
    count, dim = results.vectors.shape
    for part in chunks(count, 2 * (dim + len(asked))):
        for best, scores in zip(rankings, scorer.against_all(queries, part), strict=True):
            best.offer(part, scores)
    return rankings
