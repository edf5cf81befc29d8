"""The likeliest links from a node, or heads or tails of incomplete triples."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import repeat

import numpy as np

from gpu_core.results.query.known_links import known_answers, no_edges_warnings
from gpu_core.results.query.ranking import NO_ROWS, Best
from gpu_core.results.query.results import Results
from gpu_core.results.query.scan import QUERIES_AT_ONCE, Scan
from gpu_core.results.query.schemas import PredictedNode, Prediction, PredictRequest, UnknownName
from gpu_core.results.query.scorer import UnsuitableQueryError


def predict(results: Results, request: PredictRequest) -> list[Prediction]:
    return [
        prediction.model_copy(update={"items": list(items)})
        for prediction, items in rank_answers(results, request)
    ]


def rank_answers(
    results: Results, request: PredictRequest
) -> list[tuple[Prediction, Iterator[PredictedNode]]]:
    """Each prediction without its `items`, and those, whose ids are read as they are needed."""
    queries = request.queries
    refuse_recommender(results)
    relations, unknown_relations = _look_up_relations(results, request)
    entities, unknown_entities = results.ids.look_up([query.entity for query in queries])
    scan = Scan(results.ids, request.k, request.prefix, request.candidates)
    warnings = no_edges_warnings(results, entities)
    predictions = [
        Prediction(
            query=query,
            error=unknown_entities.get(query.entity) or unknown_relations.get(query.relation),
            warning=warnings.get(query.entity),
        )
        for query in queries
    ]
    answerable = [each.query for each in predictions if not each.error]
    asked = np.array(
        [(entities[it.entity], relations.get(it.relation, 0), it.head is None) for it in answerable]
    )
    answers = []
    for start in range(0, len(asked), QUERIES_AT_ONCE):
        answers += _rank(results, scan, asked[start : start + QUERIES_AT_ONCE], request)
    ranked = iter(answers)
    return [(each, iter(()) if each.error else next(ranked)) for each in predictions]


def refuse_recommender(results: Results) -> None:
    if results.scorer.has_users:
        raise UnsuitableQueryError(
            f"A {results.model} job ranks items for users. Use `recommend`, and for the scores of "
            "certain items its `candidates`."
        )


def _look_up_relations(
    results: Results, request: PredictRequest
) -> tuple[dict[str, int], dict[str, UnknownName]]:
    queries = request.queries
    if results.scorer.has_relations:
        if not all("relation" in query.model_fields_set for query in queries):
            raise UnsuitableQueryError(
                f"{results.model} completes triples. Give each query a relation."
            )
    elif not any(query.relation for query in queries):
        return {}, {}
    return results.relations.look_up([query.relation for query in queries])


def _rank(
    results: Results, scan: Scan, asked: np.ndarray, request: PredictRequest
) -> list[Iterator[PredictedNode]]:
    scores_of = partial(results.scorer.against_all, results.scorer.queries(asked))
    known = known_answers(results.dataset, asked)
    excluded = known if request.filter_known else [NO_ROWS] * len(asked)
    rankings = scan.best(scores_of, excluded, 2 * (results.vectors.shape[1] + len(asked)))
    return [
        marked_candidates(
            results, best, np.isin(best.rows, rows).tolist() if results.dataset else repeat(None)
        )
        for best, rows in zip(rankings, known, strict=True)
    ]


def marked_candidates(
    results: Results, best: Best, known: Iterable[bool | None]
) -> Iterator[PredictedNode]:
    for id_, score, mark in zip(results.ids.at(best.rows), best.scores, known, strict=False):
        yield PredictedNode(id=id_, score=float(score), known=mark)
