"""Reading, ending and deleting jobs."""

import re

from sqlalchemy import Select, func, select, update
from sqlalchemy.orm import Session

from gpu_core.spec.errors import GraphkilnError
from jobstore.access import Owner
from jobstore.database.connection import now
from jobstore.database.tables import (
    FINISHED,
    InputRow,
    JobRow,
    Json,
    PromotionRow,
    leases_of,
    promotions_of,
    unfinished_users,
)
from jobstore.errors import JobInUseError, JobNotFinishedError, NoSuchAliasError, NotFoundError
from jobstore.store import Store
from jobstore.work import cleanup, events, requirements


def visible(
    owner: Owner,
    source_id: str | None = None,
    search: str | None = None,
    model: str | None = None,
    finished: bool | None = None,
) -> Select[JobRow]:
    """A query for an owner's jobs. None is no filter. `search` is as in `GET /v1/jobs`."""
    query = owner.rows(JobRow)
    if source_id is not None:
        users = select(InputRow.job_id).filter_by(source_id=source_id)
        query = query.where(JobRow.id.in_(users))
    if search is not None:
        shown = func.coalesce(func.nullif(JobRow.name, ""), JobRow.id)
        is_named = shown.regexp_match(_in_any_case(search))
        query = query.where(is_named | (JobRow.id == search.strip().lower()))
    if model is not None:
        query = query.where(JobRow.spec["model"].as_string() == model.lower())
    if finished is not None:
        is_finished = JobRow.status.in_(FINISHED)
        query = query.where(is_finished if finished else ~is_finished)
    return query


def _in_any_case(text: str) -> str:
    """A regular expression for the text. SQLite's own `lower` knows only the letters of ASCII."""
    spellings = (sorted({letter, letter.lower(), letter.upper()}) for letter in text)
    return "".join(f"(?:{'|'.join(map(re.escape, each))})" for each in spellings)


def get(session: Session, owner: Owner, job_id: str) -> JobRow:
    """The job of this id, or the one that `@name` points at."""
    if job_id.startswith("@"):
        current = promotions_of(owner.name, job_id[1:]).with_only_columns(PromotionRow.job_id)
        query = select(JobRow).filter_by(id=current.limit(1).scalar_subquery())
        if (job := session.scalar(query)) is None:
            raise NoSuchAliasError(job_id[1:])
        return job
    job = session.get(JobRow, job_id)
    if job is None or job.owner != owner.name:
        raise NotFoundError(f"There is no job {job_id!r}. GET /v1/jobs lists them.")
    return job


def id_of(session: Session, owner: Owner, reference: str) -> str:
    """The id that `@name` stands for. Any other reference stays as it is."""
    return get(session, owner, reference).id if reference.startswith("@") else reference


def finish(session: Session, job: JobRow, status: str, error: Json | None = None) -> None:
    job.status, job.error, job.finished_at = status, error, now(session)
    job.stage = job.waiting_for = None
    if job.checkpoints:
        job.checkpoints = []
        cleanup.schedule(session, job.id)
    requirements.settle(session, _hand_in(session, job) if job.part_of else job)
    events.record(session, job, "status")
    events.count(session, "jobs_finished", status)
    if error:
        events.count(session, "job_failures", error["code"])


def _hand_in(session: Session, part: JobRow) -> JobRow:
    """Give a finished part's result to the job that it belongs to, and return that job."""
    whole = session.get_one(JobRow, part.part_of)
    if part.spec["dataset"] != whole.id:  # a comparison, which must not keep older data stored
        session.query(InputRow).filter_by(job_id=part.id).delete()
    elif part.status == "succeeded":
        whole.lists = part.id
    return whole


def cancel(store: Store, owner: Owner, job_id: str) -> None:
    """A running job stays `running` until its process has gone and its memory is free."""
    with store.database.using_reserve(), store.database.write() as session:
        job = get(session, owner, job_id)
        for lease in leases_of(session, job.id):
            lease.cancelled = True
        if job.status == "queued":
            finish(session, job, "cancelled")


def delete(store: Store, owner: Owner, job_id: str) -> None:
    with store.database.using_reserve():
        with store.database.write() as session:
            if obstacle := obstacle_to_deleting(session, job := get(session, owner, job_id)):
                raise obstacle
            removed = remove(session, job) + cleanup.purge_datasets(session)
        cleanup.tidy(store, *removed)


def obstacle_to_deleting(session: Session, job: JobRow) -> GraphkilnError | None:
    whole = session.get_one(JobRow, job.part_of) if job.part_of else job
    family = _with_parts(session, job)
    held = [each.id for each in family] + [whole.id] * (whole.lists == job.id)
    if alias := session.scalar(select(PromotionRow.alias).where(PromotionRow.job_id.in_(held))):
        return JobInUseError(
            f"The alias @{alias} holds {job.id}. Promote a job with a `keep` that leaves this one "
            "out, or delete the alias."
        )
    for each in family:
        if each.status not in FINISHED:
            return JobNotFinishedError(f"Job {each.id} is {each.status}. Cancel it first.")
        if user := session.scalar(unfinished_users(each.id).limit(1)):
            return JobInUseError(
                f"Job {user} uses these vectors and has not finished. Wait for it, or cancel it."
            )
    return None


def remove(session: Session, job: JobRow, delay: float = 0) -> list[str]:
    """Remove the rows of a job and of its parts, and return their ids."""
    session.execute(update(JobRow).filter_by(id=job.part_of, lists=job.id).values(lists=None))
    family = _with_parts(session, job)
    for each in family:
        cleanup.remove(session, each, delay)
    return [each.id for each in family]


def _with_parts(session: Session, job: JobRow) -> list[JobRow]:
    return [job, *session.scalars(select(JobRow).filter_by(part_of=job.id))]
