import logging

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from api.dependencies import TheStore
from api.operations.metrics import Metrics
from api.problems import ApiError, problem_responses

router = APIRouter(tags=["operations"])

log = logging.getLogger(__name__)


class Health(BaseModel):
    status: str = "ok"


@router.get("/healthz")
async def check_health() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz", responses=problem_responses(503))
def check_readiness(store: TheStore) -> Health:
    """The database, the broker and storage all work. No worker need be running."""
    checks = {
        "database": store.database.check,
        "broker": store.broker.check,
        "storage": store.storage.check,
    }
    failing = []
    for name, check in checks.items():
        try:
            check()
        except Exception as error:
            log.warning("the %s is not ready: %s", name, error)
            failing.append(name)
    if failing:
        detail = f"Not working: {', '.join(failing)}. The service's log has the cause."
        raise ApiError(503, "not_ready", detail, failing=failing)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def read_metrics(store: TheStore) -> PlainTextResponse:
    """In Prometheus's text format."""
    with store.database.read() as session:
        return PlainTextResponse(generate_latest(Metrics(session)), media_type=CONTENT_TYPE_LATEST)
