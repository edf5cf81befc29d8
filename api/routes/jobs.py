"""The routes that submit, estimate, follow, cancel and delete jobs."""

from collections.abc import AsyncIterable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from api.bodies import JsonRoute
from api.dependencies import (
    ForAlias,
    IdempotencyKey,
    Page,
    TheDatabase,
    TheJob,
    TheOwner,
    ThePager,
    TheStore,
    Wait,
)
from api.problems import problem_responses
from gpu_core.job.sizing import Sizing, forecast
from gpu_core.job.spec import JobSpec
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import SpecError
from jobstore.access import Owner
from jobstore.admission.ledger import live_machines
from jobstore.database.tables import FINISHED, JobRow
from jobstore.errors import named_in
from jobstore.resources import Estimate, EstimateRequest, Job, JobStatus
from jobstore.work import events, jobs
from jobstore.work.inputs import counts_of, find_inputs, with_inherited, with_job_ids
from jobstore.work.submission import submit

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], route_class=JsonRoute)

CANCEL_WAIT_SECONDS = 2


@router.post("", status_code=202, responses=problem_responses(413, 429))
async def submit_job(
    spec: JobSpec,
    response: Response,
    store: TheStore,
    owner: TheOwner,
    database: TheDatabase,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
    for_alias: ForAlias = None,
    attach: Annotated[
        bool, Query(description="Make a `topk` job's lists an artifact of the job that it lists.")
    ] = False,
) -> Job:
    """Sending the same spec again with the same `Idempotency-Key` returns the same job."""
    job = await run_in_threadpool(submit, store, owner, spec, idempotency_key, for_alias, attach)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return await read_job(job, owner, database, wait)


@router.post("/estimate", responses=problem_responses(413))
def estimate_job(request: EstimateRequest, store: TheStore, owner: TheOwner) -> Estimate:
    """The memory plan for a dataset, or for bare counts."""
    with store.database.read() as session:
        request = with_job_ids(session, owner, request)
        counts = request.counts or _counts_of_inputs(session, owner, request)
        sizing = Sizing(with_inherited(session, owner, request), counts)
        return Estimate(**forecast(sizing, live_machines(session)))


@router.get("")
def list_jobs(
    store: TheStore,
    owner: TheOwner,
    pager: ThePager,
    status: JobStatus | None = None,
    dataset: str | None = None,
    name: str | None = None,
    search: Annotated[str | None, Query(max_length=200)] = None,
    model: str | None = None,
    finished: bool | None = None,
) -> Page[Job]:
    """The jobs, newest first. `dataset` is any dataset or earlier job that a job's spec names.

    `name` is a whole name. `search` is a whole id or any part of a name, in any letter case. A job
    without a name has its id for one.
    """
    with store.database.read() as session:
        with named_in("dataset"):
            source_id = dataset and jobs.id_of(session, owner, dataset)
        query = jobs.visible(owner, source_id, search, model, finished)
        return pager.of_rows(session, query, _shown, status=status, name=name)


@router.get("/{job_id}", responses=problem_responses(404))
async def read_job(job: TheJob, owner: TheOwner, database: TheDatabase, wait: Wait = 0) -> Job:
    if wait and job.status not in FINISHED:
        job = await database.wait(partial(jobs.get, owner=owner, job_id=job.id), FINISHED, wait)
    return _shown(job)


@router.delete("/{job_id}", status_code=204, responses=problem_responses(404, 409))
def delete_job(job_id: str, store: TheStore, owner: TheOwner) -> None:
    """Removes a finished job and its artifacts, unless an alias or an unfinished job uses them."""
    jobs.delete(store, owner, job_id)


@router.post("/{job_id}/cancel", responses=problem_responses(404))
async def cancel_job(job: TheJob, store: TheStore, owner: TheOwner, database: TheDatabase) -> Job:
    """Answers once the job's memory is free, or after 2 s. A finished job stays as it is."""
    await run_in_threadpool(jobs.cancel, store, owner, job.id)
    return await read_job(job, owner, database, CANCEL_WAIT_SECONDS)


@router.get(
    "/{job_id}/events", response_class=EventSourceResponse, responses=problem_responses(404)
)
async def stream_events(
    job: TheJob,
    database: TheDatabase,
    last_event_id: Annotated[int, Header(ge=0, lt=2**63)] = 0,
) -> AsyncIterable[ServerSentEvent]:
    """`status`, `stage`, `progress`, `checkpoint` and `trial` events, until the job ends."""
    after = {job.id: last_event_id}
    news = (await database.read(lambda session: events.news(session, [job.id], after))).get(job.id)
    while news:
        for row in news.events:
            last_event_id = row.id
            yield ServerSentEvent(id=str(row.id), event=row.type, data=row.data)
        if news.status in FINISHED:
            return
        news = await database.news(job.id, news.status, last_event_id)


def _shown(row: JobRow) -> Job:
    outcome = row.outcome or {}
    queue = {"queue": row.queue_seconds} if row.attempt else {}
    derived = {"progress": row.progress or {}, "timings": queue | outcome.get("timings", {})}
    return Job.model_validate(row.columns() | outcome | derived).with_advice()


def _counts_of_inputs(session: Session, owner: Owner, request: EstimateRequest) -> Counts:
    spec = JobSpec.model_validate(request.model_dump(exclude={"counts"}))
    inputs = find_inputs(session, owner, spec)
    for field, source in inputs.items():
        if source.counts is None:
            raise SpecError(field, f"{source.id} has not been parsed yet. Wait until it is ready.")
    return counts_of(spec, inputs)
