from typing import Annotated, Generic, TypeVar

from fastapi import APIRouter, Query
from pydantic import BaseModel

from api.bodies import JsonRoute
from api.dependencies import TheOwner, TheStore
from api.problems import problem_responses
from api.queries.map import Map, MapRequest, draw_map
from api.queries.open_jobs import TheOpenJob
from gpu_core.results.query.neighbors import neighbors
from gpu_core.results.query.predict import predict
from gpu_core.results.query.schemas import (
    Candidate,
    NeighborsRequest,
    Prediction,
    PredictRequest,
    ScoredLink,
    ScoreRequest,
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


@router.get("/neighbors")
def find_neighbors(
    job: TheOpenJob, request: Annotated[NeighborsRequest, Query()]
) -> Items[Candidate]:
    """The nearest nodes by cosine. In a layout, the score is minus the distance."""
    with job.results() as results:
        return Items(items=neighbors(results, request))


@router.post("/predict", responses=problem_responses(413))
def predict_links(job: TheOpenJob, request: PredictRequest) -> Items[Prediction]:
    """The likeliest tails or heads. A query with an unknown name gets an `error` of its own."""
    with job.results() as results:
        return Items(items=predict(results, request))


@router.post("/score", responses=problem_responses(413))
def score_links(job: TheOpenJob, request: ScoreRequest) -> Items[ScoredLink]:
    """The model's score for each edge or triple. Higher is likelier."""
    with job.results() as results:
        return Items(items=score(results, request))


@router.get("/ids")
def search_ids(job: TheOpenJob, like: str) -> Items[str]:
    """Up to ten ids that contain the text or resemble it, the closest first."""
    with job.results() as results:
        return Items(items=results.ids.close_matches(like, 10))


@router.post("/map", responses=problem_responses(413))
def read_map(job: TheOpenJob, request: MapRequest, store: TheStore, owner: TheOwner) -> Map:
    """The nodes' places on a plane."""
    return draw_map(store, owner, job, request)
