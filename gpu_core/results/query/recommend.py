"""The items that a user is likeliest to want."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gpu_core.data.datasets import Interactions
from gpu_core.results.query.predict import marked_candidates
from gpu_core.results.query.ranking import NO_ROWS
from gpu_core.results.query.results import Results
from gpu_core.results.query.scan import QUERIES_AT_ONCE, Scan
from gpu_core.results.query.schemas import (
    HistoryRequest,
    PredictedNode,
    Recommendation,
    RecommendRequest,
    SeenItem,
    UserQuery,
)


def recommend(results: Results, request: RecommendRequest) -> list[Recommendation]:
    return [
        answer.model_copy(update={"items": list(items)})
        for answer, items in rank_items(results, request)
    ]


def rank_items(
    results: Results, request: RecommendRequest
) -> list[tuple[Recommendation, Iterator[PredictedNode]]]:
    """Each answer without its `items`, and those, whose ids are read as they are needed."""
    queries = request.queries
    users, unknown_users = results.users.look_up([q.user for q in queries if q.user is not None])
    items, unknown_items = results.ids.look_up([item for q in queries for item in q.items or ()])
    scan = Scan(results.ids, request.k, request.prefix, request.candidates)

    def answer_to(query: UserQuery) -> Recommendation:
        unknown = [item for item in query.items or () if item in unknown_items]
        if query.user not in users and len(unknown) == len(query.items or ()):
            error = unknown_items[unknown[0]] if query.user is None else unknown_users[query.user]
            return Recommendation(query=query, error=error)
        warning = f"Left out items that the job never saw ({len(unknown):,}), such as "
        return Recommendation(query=query, warning=f"{warning}{unknown[0]!r}." if unknown else None)

    def rows_of(query: UserQuery) -> tuple[int | None, np.ndarray]:
        given = np.array([items[item] for item in query.items or () if item in items], np.int64)
        return None if query.user is None else users.get(query.user), np.unique(given)

    answers, ranked = list(map(answer_to, queries)), []
    asked = [rows_of(each.query) for each in answers if not each.error]
    for start in range(0, len(asked), QUERIES_AT_ONCE):
        ranked += _rank(results, scan, asked[start : start + QUERIES_AT_ONCE], request.exclude_seen)
    lists = iter(ranked)
    return [(each, iter(()) if each.error else next(lists)) for each in answers]


def _rank(
    results: Results, scan: Scan, asked: list[tuple[int | None, np.ndarray]], exclude_seen: bool
) -> list[Iterator[PredictedNode]]:
    """`asked` has each user's row, or None for a new one, and the rows of the query's items."""
    scorer, seen = results.scorer, [given for _, given in asked]
    queries = np.empty((len(asked), results.vectors.shape[1]), np.float32)
    for place, (user, given) in enumerate(asked):
        if user is not None:
            queries[place], own = scorer.user(user)
            seen[place] = np.union1d(own, given) if len(given) else own
    if new := [place for place, (user, _) in enumerate(asked) if user is None]:
        queries[new] = scorer.fold_in([seen[place] for place in new])
    excluded = seen if exclude_seen else [NO_ROWS] * len(seen)
    rankings = scan.best(partial(scorer.against_all, queries), excluded, 2 * len(asked) + 16)
    return [
        marked_candidates(results, best, np.isin(best.rows, rows).tolist())
        for best, rows in zip(rankings, seen, strict=True)
    ]


def history(results: Results, request: HistoryRequest) -> tuple[int, Iterator[SeenItem]]:
    """How many items the user has, and the latest or else the heaviest of them."""
    row, dataset = results.users.row(request.user), results.dataset
    assert isinstance(dataset, Interactions)
    own = slice(*dataset.offsets[row : row + 2])
    items, weights = dataset.items[own], None if dataset.weights is None else dataset.weights[own]
    keys = [-each[own] for each in (dataset.weights, dataset.times) if each is not None]
    order = np.lexsort([items, *keys])[: request.limit]
    return len(items), (
        SeenItem(id=name, weight=1 if weights is None else weights[place])
        for place, name in zip(order, results.ids.at(items[order]), strict=True)
    )
