from functools import partial
from typing import Annotated, Generic, TypeVar

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from api.bodies import JsonRoute
from api.dependencies import TheOwner, TheStore
from api.problems import problem_responses
from api.queries.answers import TheAsker
from api.queries.map import Map, MapRequest, draw_map
from gpu_core.results.query.embed import embed
from gpu_core.results.query.neighbors import nearest, rank_neighbors, warning_about
from gpu_core.results.query.predict import rank_answers
from gpu_core.results.query.recommend import history, rank_items
from gpu_core.results.query.results import Results
from gpu_core.results.query.schemas import (
    Candidate,
    EmbeddedNode,
    EmbedRequest,
    HistoryRequest,
    NeighborList,
    NeighborListsRequest,
    NeighborsRequest,
    Prediction,
    PredictRequest,
    Recommendation,
    RecommendRequest,
    ScoredLink,
    ScoreRequest,
    SeenItem,
)
from gpu_core.results.query.score import score

router = APIRouter(
    prefix="/v1/jobs/{job_id}",
    tags=["queries"],
    route_class=JsonRoute,
    responses=problem_responses(404, 409),
)

Item = TypeVar("Item")


class Items(BaseModel, Generic[Item]):
    items: list[Item]


class Neighbors(Items[Candidate]):
    warning: str | None = None


class History(Items[SeenItem]):
    total: int


@router.get("/neighbors", response_model=Neighbors)
async def find_neighbors(
    asker: TheAsker, request: Annotated[NeighborsRequest, Query()]
) -> Response:
    """The nearest nodes by cosine. In a layout, the score is minus the distance."""

    def ask(results: Results) -> object:
        items = results.ids.candidates(nearest(results, request))
        return {"items": items, "warning": warning_about(results, request.id)}

    return asker.json(ask, request.k)


@router.post("/neighbors", response_model=Items[NeighborList], responses=problem_responses(413))
async def list_neighbors(asker: TheAsker, request: NeighborListsRequest) -> Response:
    """The nearest nodes to each of many. An unknown id gets an `error` of its own."""

    def ask(results: Results) -> object:
        ranked, named = rank_neighbors(results, request), results.ids.candidates
        return {"items": (dict(each, items=named(best)) for each, best in ranked)}

    return asker.json(ask, len(request.ids) * request.k, len(request.ids))


@router.post("/predict", response_model=Items[Prediction], responses=problem_responses(413))
async def predict_links(asker: TheAsker, request: PredictRequest) -> Response:
    """The likeliest links, tails or heads. A query with an unknown name gets its own `error`."""

    def ask(results: Results) -> object:
        ranked = rank_answers(results, request)
        return {"items": (dict(each, items=items) for each, items in ranked)}

    rows = len(request.queries) * request.k + len(request.candidates or ())
    return asker.json(ask, rows, len(request.queries))


@router.post("/recommend", response_model=Items[Recommendation], responses=problem_responses(413))
async def recommend_items(asker: TheAsker, request: RecommendRequest) -> Response:
    """The best items for known users, or for new ones' histories.

    A query with an unknown user, or with only unknown items, gets an `error` of its own.
    """

    def ask(results: Results) -> object:
        return {"items": (dict(each, items=items) for each, items in rank_items(results, request))}

    given = sum(len(query.items or ()) for query in request.queries) + len(request.candidates or ())
    return asker.json(ask, len(request.queries) * request.k + given, len(request.queries))


@router.get("/history", response_model=History)
async def read_history(asker: TheAsker, request: Annotated[HistoryRequest, Query()]) -> Response:
    """A user's items in the dataset: the latest first, or without times the heaviest."""

    def ask(results: Results) -> object:
        total, items = history(results, request)
        return {"items": items, "total": total}

    return asker.json(ask, request.limit)


@router.post("/score", response_model=Items[ScoredLink], responses=problem_responses(413))
async def score_links(asker: TheAsker, request: ScoreRequest) -> Response:
    """The model's score for each edge or triple. Higher is likelier."""
    return asker.json(
        lambda results: {"items": iter(score(results, request))}, 0, len(request.links)
    )


class EmbedRoute(JsonRoute):
    limit = "max_embed_bytes"


async def embed_nodes(asker: TheAsker, request: EmbedRequest) -> Response:
    """Vectors for nodes that the job never saw, from their neighbours and features.

    Nothing stored changes. A node that cannot be placed gets an `error` of its own.
    """
    neighbors = sum(len(node.neighbors) for node in request.nodes)
    return asker.json(
        lambda results: {"items": embed(results, request)}, 4 * neighbors, len(request.nodes)
    )


router.add_api_route(
    "/embed",
    embed_nodes,
    methods=["POST"],
    response_model=Items[EmbeddedNode],
    responses=problem_responses(413),
    route_class_override=EmbedRoute,
)


@router.get("/ids", response_model=Items[str])
async def search_ids(asker: TheAsker, like: str) -> Response:
    """Up to ten ids that contain the text or resemble it, the closest first."""
    return asker.json(lambda results: {"items": results.ids.close_matches(like, 10)}, 10)


@router.post("/map", response_model=Map, responses=problem_responses(413))
async def read_map(
    asker: TheAsker, request: MapRequest, store: TheStore, owner: TheOwner
) -> Response:
    """The nodes' places on a plane."""
    points = request.limit if request.ids is None else len(request.ids)
    return asker.json(partial(draw_map, store, owner, asker.job, request), points)
