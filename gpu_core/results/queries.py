"""The questions that a model answers. Every way in to graphkiln calls these.

A ranking comes as an answer without its `items` and an iterator over those, because ids can be long
and a service reads them only as it sends them. `completed` puts the two together.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, compress, pairwise, repeat
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from gpu_core.results.candidates import Shortlist, left_out, listed_candidates, sentences
from gpu_core.results.choice import Choice
from gpu_core.results.chunks import chunks, gathered
from gpu_core.results.link_types import ANY_RELATION
from gpu_core.results.links import RELATION, links_from
from gpu_core.results.model import Model
from gpu_core.results.ranking import NO_ROWS, Best
from gpu_core.results.schemas import (
    Candidate,
    EmbeddedNode,
    EmbedRequest,
    InvalidNode,
    NeighborList,
    NeighborListsRequest,
    NeighborOptions,
    NeighborsRequest,
    NewNode,
    NodeQuery,
    PredictedNode,
    Prediction,
    PredictRequest,
    RankingRequest,
    Recommendation,
    RecommendRequest,
    ScoredLink,
    ScoreRequest,
    UnknownName,
    UserQuery,
)
from gpu_core.results.scorer import InvalidNodeError
from gpu_core.spec.errors import UnsuitableQueryError

_MARK_WIDTH = 16  # numbers that looking a row up among some links takes for each of them
_UNSUITED = "In the training set, this relation never has a node of that type at that end."

Answer = TypeVar("Answer", bound=BaseModel)
Ranked = list[tuple[Answer, Iterator[Candidate]]]
QUERIES_AT_ONCE = 128


def completed(ranked: Ranked[Answer]) -> list[Answer]:
    return [answer.model_copy(update={"items": list(items)}) for answer, items in ranked]


def rehearse(model: Model) -> None:
    """Ask one query of each usual kind, so that the files and indexes for later ones are ready."""

    def first_trained(stem: str) -> str:
        untrained, names = model.untrained(stem), model.users if stem == "users" else model.ids
        # The rows ascend, so those before the first trained one equal their own places.
        row = bisect_left(range(len(untrained)), True, key=lambda it: untrained[it] != it)
        return names.array[min(row, len(names) - 1)].as_py()

    node = first_trained("embeddings")
    neighbor_lists(model, NeighborListsRequest(ids=[node]))
    if model.has_users:
        user = first_trained("users")
        asked = [{"user": user}, {"user": user, "items": [node]}, {"items": []}]
        recommend(model, RecommendRequest.model_validate({"queries": asked}))
    elif model.scorer.predicts_links:
        relation = model.relations.array[0].as_py() if model.scorer.has_relations else None
        ends = ("head", "tail") if relation is not None else ("head",)
        links = [{end: node, "relation": relation} for end in ends]
        predict(model, PredictRequest.model_validate({"queries": links}))


def neighbors(model: Model, request: NeighborsRequest) -> Iterator[Candidate]:
    """The nodes nearest to one node: by cosine, or in a layout by distance."""
    return next(_nearest(model, [model.ids.row(request.id, model.untrained())], request))


def neighbor_lists(model: Model, request: NeighborListsRequest) -> Ranked[NeighborList]:
    rows, errors = model.ids.look_up(request.ids, model.untrained())
    answers = [NeighborList(query=NodeQuery(id=id_), error=errors.get(id_)) for id_ in request.ids]
    return _paired(answers, _nearest(model, [rows[i] for i in request.ids if i in rows], request))


def _nearest(
    model: Model, nodes: Iterable[int], options: NeighborOptions
) -> Iterator[Iterator[Candidate]]:
    excludes = options.exclude_linked and not model.has_users
    if excludes and model.lacks_links:
        model.require_links()

    def with_linked(node: int) -> tuple[int, np.ndarray]:
        return node, model.known_links(links_from([node], 0, 0), True)[0] if excludes else NO_ROWS

    choice, rankings = Choice(model, model.similarity, options.prefix, exact=options.exact), []
    # Hubs make shorter batches, whose lists of links still fit in memory.
    for batch in gathered(map(with_linked, nodes), lambda it: it[1].nbytes, QUERIES_AT_ONCE):
        rows, linked = zip(*batch, strict=True)
        rankings += choice.best(options.k, links_from(rows, 0, 0), linked)
    return map(model.ids.candidates, rankings)


def predict(
    model: Model, request: PredictRequest, candidates: Shortlist | None = None
) -> Ranked[Prediction]:
    """The likeliest links from a node, or the heads or tails of incomplete triples.

    `candidates` are as for `recommend`.
    """
    queries = request.queries
    relations, unknown_relations = _relations(model, [query.relation for query in queries])
    if any(
        query.head is None and not (query.relation or model.scorer.has_relations)
        for query in queries
    ):
        raise UnsuitableQueryError(
            "A node model ranks the links from a node. Give it as `head`, and no `tail`."
        )
    entities, errors = model.ids.look_up([query.entity for query in queries], model.untrained())
    choice, skipped = _choice(model, request, candidates)
    answers = [
        Prediction(
            query=it,
            error=errors.get(it.entity) or unknown_relations.get(it.relation or ""),
            warning=skipped,
        )
        for it in queries
    ]
    answerable = [answer for answer in answers if not answer.error]
    rows = [
        (entities[it.entity], relations.get(it.relation or "", ANY_RELATION), it.head is None)
        for it in (answer.query for answer in answerable)
    ]
    asked, types = (
        np.array(rows, np.int64).reshape(-1, 3),
        None if request.any_type else model.link_types,
    )
    for answer in compress(answerable, ~types.suits(asked) if types else ()):
        answer.warning = sentences(answer.warning, _UNSUITED if answer.query.relation else None)
    lists: dict[int, Iterator[Candidate]] = {}
    for places, own_choice in choice.by_type(types, asked):
        for start in range(0, len(places), QUERIES_AT_ONCE):
            batch = model.scorer.as_scored(asked[here := places[start : start + QUERIES_AT_ONCE]])
            known = model.known_links(batch)
            rankings = own_choice.best(request.k, batch, known, excludes=request.filter_known)
            marked = repeat(NO_ROWS) if request.filter_known else known
            lists.update(zip(here, map(partial(_marked, model), rankings, marked), strict=True))
    return _paired(answers, (lists[place] for place in range(len(asked))))


def score(model: Model, request: ScoreRequest) -> list[ScoredLink]:
    """The score of each edge or triple, which is the one that `predict` lists it with."""
    links = request.links
    relations, unknown_relations = _relations(model, [link.relation for link in links])
    heads, head_errors = model.ids.look_up([link.head for link in links], model.untrained())
    untrained = model.untrained(model.scorer.target_stem)
    tails, tail_errors = model.ids.look_up([link.tail for link in links], untrained)
    scored = [
        ScoredLink(
            link=link,
            error=head_errors.get(link.head)
            or unknown_relations.get(link.relation or "")
            or tail_errors.get(link.tail),
        )
        for link in links
    ]
    answerable = [each for each in scored if not each.error]
    rows = [
        (heads[it.link.head], relations.get(it.link.relation or "", 0), tails[it.link.tail])
        for it in answerable
    ]
    numbered = np.array(rows, np.int32).reshape(-1, 3)
    numbered[:, RELATION] *= model.scorer.has_relations
    scores = (model.scorer.ranker or model.scorer).of_links(numbered)
    for each, value in zip(answerable, scores.tolist(), strict=True):
        each.score = value
    return scored


def _relations(
    model: Model, names: Sequence[str | None]
) -> tuple[dict[str, int], dict[str, UnknownName]]:
    """Look up the relations of a request about links, once the model is known to suit it."""
    if model.has_users:
        raise UnsuitableQueryError(
            f"A {model.name} job ranks items for users. Use `recommend`, and for the scores of "
            "certain items its `candidates`."
        )
    if not model.scorer.predicts_links:
        raise UnsuitableQueryError(f"A {model.name} job has only `neighbors`, and no links.")
    if model.scorer.has_relations and None in names:
        raise UnsuitableQueryError(f"{model.name} is a model of triples. Give each a `relation`.")
    if not (model.scorer.has_relations or any(names)):
        return {}, {}
    named = [name for name in names if name or model.scorer.has_relations]
    untrained = model.untrained("relations") if model.scorer.has_relations else NO_ROWS
    return model.relations.look_up([name or "" for name in named], untrained)


def recommend(
    model: Model, request: RecommendRequest, candidates: Shortlist | None = None
) -> Ranked[Recommendation]:
    """The items that each user is likeliest to want, after their latest ones.

    `candidates` stand for the request's. Whoever can open a dataset of them gives them here.
    """
    queries, names = request.queries, [query.user or "" for query in request.queries]
    users = model.users.rows(names, model.untrained("users"))
    # A user without likes has no vector, but may have seen items.
    owners = model.users.rows(names) if len(model.untrained("users")) else users
    choice, skipped = _choice(model, request, candidates)
    given = _rows_of_lists(model, [query.items or [] for query in queries])
    sessions = [rows[rows >= 0] for rows in given]

    def answer_to(query: UserQuery, user: int, rows: np.ndarray) -> Recommendation:
        unknown = [item for item, row in zip(query.items or (), rows, strict=True) if row < 0]
        warning = left_out("items", len(unknown), unknown[0]) if unknown else None
        fallback: Any = "popular" if user < 0 and len(unknown) == len(rows) else None
        return Recommendation(query=query, fallback=fallback, warning=sentences(warning, skipped))

    lists: list[Iterator[Candidate]] = []
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        batch = slice(start, start + QUERIES_AT_ONCE)
        seen = _seen(model, owners[batch], sessions[batch])
        rankings = _best_items(choice, request, users[batch], sessions[batch], seen)
        lists += map(
            partial(_marked, model), rankings, repeat(NO_ROWS) if request.exclude_seen else seen
        )
    return list(zip(map(answer_to, queries, users, given), lists, strict=True))


def _seen(model: Model, users: np.ndarray, sessions: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The ascending rows of each user's items, in the dataset or in their session."""
    seen = [np.unique(session) if len(session) else session for session in sessions]
    if len(places := np.flatnonzero(users >= 0)):
        model.require_links()
        known = model.known_links(links_from(users[places], 0, 0))
        for place, own in zip(places, known, strict=True):
            seen[place] = np.union1d(own, seen[place]) if len(seen[place]) else own
    return seen


def _best_items(
    choice: Choice,
    request: RecommendRequest,
    users: np.ndarray,
    sessions: list[np.ndarray],
    seen: list[np.ndarray],
) -> list[Best]:
    """A ranking for each user: by their session, else by their vector, else by popularity."""
    scorer, asked = choice.scorer, links_from(users, 0, 0)
    k, excludes = request.k, request.exclude_seen
    has_session = np.array([len(session) > 0 for session in sessions])
    vectors = np.empty((len(users), scorer.targets.dim), np.float32)
    if len(places := np.flatnonzero(has_session)):
        vectors[places] = scorer.of_sessions(users[places], [sessions[it] for it in places])
    if len(places := np.flatnonzero(~has_session & (users >= 0))):
        vectors[places] = scorer.queries(asked[places])
    has_vector, rankings = has_session | (users >= 0), dict[int, Best]()
    if len(places := np.flatnonzero(has_vector)):
        found = choice.best(
            k, asked[places], [seen[it] for it in places], vectors[places], excludes
        )
        rankings.update(zip(places.tolist(), found, strict=True))
    if len(places := np.flatnonzero(~has_vector)):
        found = choice.most_popular(k, [seen[it] if excludes else NO_ROWS for it in places])
        rankings.update(zip(places.tolist(), found, strict=True))
    return [rankings[place] for place in range(len(users))]


def _choice(
    model: Model, request: RankingRequest, candidates: Shortlist | None
) -> tuple[Choice, str | None]:
    """The targets that a request allows, and the warning about those of them that are unknown."""
    if candidates is None and request.candidates is not None:
        assert isinstance(request.candidates, list), "the caller opens a dataset of candidates"
        candidates = listed_candidates(model, request.candidates)
    warning = None if candidates is None else candidates.warning
    return Choice(model, model.scorer, request.prefix, candidates, request.exact), warning


def embed(model: Model, request: EmbedRequest) -> Iterator[EmbeddedNode]:
    """A vector for each node or item that the model never saw, computed as it is needed."""
    return (
        answer if nearest is None else answer.model_copy(update={"neighbors": list(nearest)})
        for answer, nearest in embed_lazily(model, request)
    )


def embed_lazily(
    model: Model, request: EmbedRequest
) -> Iterator[tuple[EmbeddedNode, Iterator[Candidate] | None]]:
    """Each answer without its `neighbors`, and an iterator over any that it has.

    Those are ranked at once, while a service has memory set aside for it. The vectors could be far
    larger than the lists, so they are not kept from that but computed again.
    """
    embedder, nodes = model.scorer.embedder, request.nodes
    rows = _rows_of_lists(model, [node.neighbors for node in nodes])
    # A node's error names only its first unusable neighbour, of perhaps a million.
    firsts = [
        node.neighbors[own.argmin()] if (own < 0).any() else None
        for node, own in zip(nodes, rows, strict=True)
    ]
    _, errors = model.ids.look_up([it for it in firsts if it is not None], model.untrained())

    def answer(node: NewNode, neighbors: np.ndarray, unusable: str | None) -> EmbeddedNode:
        if unusable is not None:
            return EmbeddedNode(id=node.id, error=errors[unusable])
        warnings: list[str] = []
        try:
            with np.errstate(all="ignore"):
                vector = embedder.vector(node, neighbors, warnings.append).astype(np.float32)
            if not np.isfinite(vector).all():
                raise InvalidNodeError("Its numbers are too large. Check the features and weights.")
        except InvalidNodeError as error:
            return EmbeddedNode(id=node.id, error=InvalidNode(detail=str(error)))
        label = model.classifier.answer(node.id, vector) if model.classifier else {}
        return EmbeddedNode(
            id=node.id, vector=vector.tolist(), warning=sentences(*warnings), **label
        )

    answers = partial(map, answer, nodes, rows, firsts)
    if request.k is None:
        return ((each, None) for each in answers())
    vectors = (np.array(each.vector) for each in answers() if not each.error)
    lists = _nearest_to(model, vectors, request.k, request)
    return ((each, None if each.error else next(lists)) for each in answers())


def _nearest_to(
    model: Model, vectors: Iterable[np.ndarray], k: int, request: EmbedRequest
) -> Iterator[Iterator[Candidate]]:
    choice, rankings = Choice(model, model.similarity, request.prefix, exact=request.exact), []
    for batch in gathered(vectors, lambda vector: vector.nbytes, QUERIES_AT_ONCE):
        units = np.array([vector / (np.linalg.norm(vector) or 1) for vector in batch], np.float32)
        rankings += choice.best(k, links_from([-1] * len(batch), 0, 0), None, units)
    return map(model.ids.candidates, rankings)


def _rows_of_lists(model: Model, lists: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """The rows of each list's ids, with -1 for one that is unknown or untrained."""
    rows = model.ids.rows(list(chain.from_iterable(lists)), model.untrained())
    return [rows[start:stop] for start, stop in pairwise(accumulate(map(len, lists), initial=0))]


def _paired(answers: list[Answer], lists: Iterator[Iterator[Candidate]]) -> Ranked[Answer]:
    """`lists` has one for each answer that has no error."""
    return [(each, iter(()) if dict(each)["error"] else next(lists)) for each in answers]


def _marked(model: Model, best: Best, known: np.ndarray) -> Iterator[PredictedNode]:
    is_known = np.zeros(len(best.rows), bool)
    for part in chunks(len(known), _MARK_WIDTH):  # a hub may have millions of links
        is_known |= np.isin(best.rows, known[part])
    marks = is_known.tolist() if model.dataset else [None] * len(best.rows)
    rows = zip(model.ids.at(best.rows), best.scores.tolist(), marks, strict=True)
    return (PredictedNode(id=id_, score=score, known=mark) for id_, score, mark in rows)
