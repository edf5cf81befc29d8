"""A job's history, written in the transactions that change it."""

from typing import Any, Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from jobstore.database.connection import now
from jobstore.database.tables import EventRow, JobRow

EventType = Literal["status", "stage", "progress", "checkpoint"]


def record(session: Session, job: JobRow, type_: EventType, **extra: Any) -> None:
    fields = ("status", "stage", "attempt", "device", "progress", "error")
    data = {"time": now(session), **{name: getattr(job, name) for name in fields}, **extra}
    session.add(EventRow(job_id=job.id, type=type_, data=data))


def after(session: Session, job_id: str, event_id: int) -> list[EventRow]:
    query = select(EventRow).where(EventRow.job_id == job_id, EventRow.id > event_id)
    return list(session.scalars(query.order_by(EventRow.id)))
