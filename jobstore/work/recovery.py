"""The sweep that every API process and worker repeats, so that no single one is needed."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from jobstore.admission.workers import NO_WORKER, live_workers
from jobstore.database.connection import now
from jobstore.database.tables import IdleRow, JobRow, LeaseRow, WorkerRow, unfinished_users
from jobstore.store import Store
from jobstore.work import cleanup, leases
from jobstore.work.leases import Ending


def sweep(store: Store) -> None:
    with store.database.write() as session:
        expired = session.scalars(select(LeaseRow).where(LeaseRow.expires_at <= now(session))).all()
        for lease in expired:
            ending = Ending.lost("Its worker died, froze or was cut off from the database.")
            leases.end(session, lease, ending, store.settings)
        session.execute(delete(WorkerRow).where(WorkerRow.expires_at <= now(session)))
        session.execute(delete(IdleRow).where(IdleRow.worker_id.not_in(select(WorkerRow.id))))
        if not live_workers(session):
            waiting = update(JobRow).filter_by(status="queued").where(JobRow.counts.is_not(None))
            session.execute(
                waiting.where(JobRow.waiting_for != NO_WORKER).values(waiting_for=NO_WORKER)
            )
        if retention := store.settings.job_retention_seconds:
            _expire_jobs(session, now(session) - retention)
        cleanup.purge_datasets(session)
    if expired:
        store.broker.wake_worker()
    cleanup.tidy_due(store)


def declare_dead(session: Session, worker_id: str) -> None:
    """Let the next sweep take a worker's leases without waiting for them to run out."""
    session.execute(delete(WorkerRow).filter_by(id=worker_id))
    session.execute(update(LeaseRow).filter_by(worker_id=worker_id).values(expires_at=now(session)))


def _expire_jobs(session: Session, before: float) -> None:
    old = select(JobRow).where(JobRow.finished_at < before, ~unfinished_users(JobRow.id).exists())
    for job in session.scalars(old.limit(cleanup.BATCH)).all():
        cleanup.remove(session, job)
