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
    return [
        prediction.model_copy(update={"items": list(results.ids.candidates(best))})
        for prediction, best in rank_answers(results, request)
    ]


def rank_answers(results: Results, request: PredictRequest) -> list[tuple[Prediction, Best]]:
    """Each prediction without its `items`, and the rows of those."""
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
    rankings = []
    for start in range(0, len(answerable), _QUERIES_AT_ONCE):
        batch = answerable[start : start + _QUERIES_AT_ONCE]
        asked = [
            (entities[each.query.entity], relations[each.query.relation], each.query.head is None)
            for each in batch
        ]
        rankings += _rank(results, np.array(asked), request)
    ranked = iter(rankings)
    return [(each, Best(request.k) if each.error else next(ranked)) for each in predictions]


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
