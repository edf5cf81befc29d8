"""The routes that query a finished job's model."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel
from sqlalchemy.orm import Session

from api.bodies import QueryRoute
from api.dependencies import Page, TheStore
from api.problems import problem_responses
from api.queries.answers import Asker, TheAsker
from api.queries.map import Map, MapRequest, draw_map
from gpu_core.results import queries
from gpu_core.results.candidates import Shortlist
from gpu_core.results.history import history
from gpu_core.results.model import Model
from gpu_core.results.queries import Ranked
from gpu_core.results.schemas import (
    Candidate,
    EmbeddedNode,
    EmbedRequest,
    HistoryRequest,
    NeighborList,
    NeighborListsRequest,
    NeighborsRequest,
    Prediction,
    PredictRequest,
    RankingRequest,
    Recommendation,
    RecommendRequest,
    ScoredLink,
    ScoreRequest,
    SeenItem,
    StoredCandidates,
)
from gpu_core.spec.errors import SpecError
from jobstore.access import Owner
from jobstore.work import datasets

router = APIRouter(
    prefix="/v1/jobs/{job_id}",
    tags=["queries"],
    route_class=QueryRoute,
    responses=problem_responses(404, 409),
)

Item = TypeVar("Item")


class Items(BaseModel, Generic[Item]):
    items: list[Item]


class Neighbors(Items[Candidate]):
    warning: str | None = None


class UserHistory(Page[SeenItem]):
    total: int


def _lists(ranked: Ranked[Any]) -> object:
    return {"items": (dict(each, items=items) for each, items in ranked)}


@router.get("/neighbors", response_model=Neighbors)
async def find_neighbors(
    asker: TheAsker, request: Annotated[NeighborsRequest, Query()]
) -> Response:
    """The nearest nodes by cosine. In a layout, the score is minus the distance."""
    return asker.json(
        lambda model: {"items": queries.neighbors(model, request), "warning": None}, request.k
    )


@router.post("/neighbors", response_model=Items[NeighborList], responses=problem_responses(413))
async def list_neighbors(asker: TheAsker, request: NeighborListsRequest) -> Response:
    """The nearest nodes to each of many. An unknown id gets an `error` of its own."""
    count = len(request.ids)
    return asker.json(
        lambda model: _lists(queries.neighbor_lists(model, request)), count * request.k, count
    )


class RankingRoute(QueryRoute):
    limit = "max_query_bytes"


class EmbedRoute(QueryRoute):
    limit = "max_embed_bytes"


def _check_ready(owner: Owner, dataset_id: str, session: Session) -> None:
    row = datasets.get(session, owner, dataset_id)
    if row.error:
        raise SpecError("candidates.dataset", f"{row.id} could not be read. {row.error['detail']}")
    if row.status != "ready":
        raise SpecError(
            "candidates.dataset",
            f"{row.id} has not been parsed yet. GET /v1/datasets/{row.id}?wait=60 waits for that.",
        )


def _large(path: str, answer: Any, route: type[QueryRoute]) -> Callable[[Any], None]:
    """Like `router.post`, for a route whose body has a limit of its own."""
    return partial(
        router.add_api_route,
        path,
        methods=["POST"],
        response_model=answer,
        responses=problem_responses(413),
        route_class_override=route,
    )


async def _rank(
    query: Callable[[Model, Any, Shortlist | None], Ranked[Any]],
    request: RankingRequest,
    asker: Asker,
    names: int = 0,
) -> Response:
    """`names` counts the ids in the request's queries."""
    stored = request.candidates if isinstance(request.candidates, StoredCandidates) else None
    if stored:
        await asker.database.read(partial(_check_ready, asker.owner, stored.dataset))

    def ask(model: Model) -> object:
        return _lists(query(model, request, asker.job.shortlist(model, stored) if stored else None))

    names += len(request.candidates) if isinstance(request.candidates, list) else 0
    return asker.json(ask, len(request.queries) * request.k + names, len(request.queries))


@_large("/predict", Items[Prediction], RankingRoute)
async def predict_links(asker: TheAsker, request: PredictRequest) -> Response:
    """The likeliest links, tails or heads. A query with an unknown name gets its own `error`."""
    return await _rank(queries.predict, request, asker)


@_large("/recommend", Items[Recommendation], RankingRoute)
async def recommend_items(asker: TheAsker, request: RecommendRequest) -> Response:
    """The best items for each user, after their latest `items`.

    A user without a usable history gets what is popular now, and a `fallback` that says so.
    """
    given = sum(len(query.items or ()) for query in request.queries)
    return await _rank(queries.recommend, request, asker, given)


@router.get("/history", response_model=UserHistory)
async def read_history(asker: TheAsker, request: Annotated[HistoryRequest, Query()]) -> Response:
    """A user's items in the dataset: the latest first, or without times the heaviest."""

    def ask(model: Model) -> object:
        total, items = history(model, request)
        following = str(request.page.stop) if request.page.stop < total else None
        return {"items": items, "next": following, "total": total}

    return asker.json(ask, request.limit)


@router.post("/score", response_model=Items[ScoredLink], responses=problem_responses(413))
async def score_links(asker: TheAsker, request: ScoreRequest) -> Response:
    """The model's score for each edge or triple. Higher is likelier."""
    return asker.json(
        lambda model: {"items": iter(queries.score(model, request))}, 0, len(request.links)
    )


@_large("/embed", Items[EmbeddedNode], EmbedRoute)
async def embed_nodes(asker: TheAsker, request: EmbedRequest) -> Response:
    """Vectors for nodes or items that the job never saw, from their links and features.

    Nothing stored changes. One that cannot be placed gets an `error` of its own. With `k`, each of
    the others has its nearest `neighbors`.
    """

    def ask(model: Model) -> object:
        found = queries.embed_lazily(model, request)
        return {"items": (dict(it, neighbors=near) if near else it for it, near in found)}

    rows = sum(len(node.neighbors) + (request.k or 0) for node in request.nodes)
    return asker.json(ask, rows, len(request.nodes))


@router.get("/ids", response_model=Items[str])
async def search_ids(asker: TheAsker, like: str) -> Response:
    """Up to ten ids that contain the text or resemble it, the closest first."""
    return asker.json(lambda model: {"items": model.ids.close_matches(like, 10)}, 10)


@router.post("/map", response_model=Map, responses=problem_responses(413))
async def read_map(asker: TheAsker, request: MapRequest, store: TheStore) -> Response:
    """The nodes' places on a plane."""
    points = request.limit if request.ids is None else len(request.ids)
    return asker.json(partial(draw_map, store, asker.owner, asker.job, request), points)
