"""The sweep that every API process and worker repeats, so that no single one is needed."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from jobstore.admission.workers import NO_WORKER
from jobstore.database.connection import now
from jobstore.database.tables import IdleRow, JobRow, LeaseRow, WorkerRow, unfinished_users
from jobstore.store import Store
from jobstore.work import cleanup, leases
from jobstore.work.deadlines import DeadlineWatch
from jobstore.work.leases import Ending


def sweep(store: Store, watch: DeadlineWatch | None = None) -> None:
    """A process passes the same `watch` each time. Without one, the database's clock is trusted."""
    watch, term = watch or DeadlineWatch(share=0), store.settings.lease_seconds
    with store.database.write() as session:
        workers = {row.id: (row.expires_at, term) for row in session.scalars(select(WorkerRow))}
        dead = watch.missed(session, "workers", workers)
        session.execute(delete(WorkerRow).where(WorkerRow.id.in_(dead)))
        # The lease of a worker that has gone will not be renewed, so it needs no watching.
        renewers = workers.keys() - dead
        deadlines = {
            lease.work_id: (lease.expires_at, term if lease.worker_id in renewers else 0)
            for lease in session.scalars(select(LeaseRow))
        }
        expired = watch.missed(session, "leases", deadlines)
        for work_id in expired:
            ending = Ending.lost("Its worker died, froze or was cut off from the database.")
            leases.end(session, session.get_one(LeaseRow, work_id), ending, store.settings)
        session.execute(delete(IdleRow).where(IdleRow.worker_id.not_in(select(WorkerRow.id))))
        if not renewers:
            waiting = update(JobRow).filter_by(status="queued").where(JobRow.counts.is_not(None))
            session.execute(
                waiting.where(JobRow.waiting_for != NO_WORKER).values(waiting_for=NO_WORKER)
            )
        if retention := store.settings.job_retention_seconds:
            _expire_jobs(session, now(session) - retention)
        cleanup.purge_datasets(session)
    if expired:
        store.broker.wake_worker()
    cleanup.tidy_due(store, watch)


def declare_dead(session: Session, worker_id: str) -> None:
    """Let the next sweep take a worker's leases without waiting for them to run out."""
    session.execute(delete(WorkerRow).filter_by(id=worker_id))
    session.execute(update(LeaseRow).filter_by(worker_id=worker_id).values(expires_at=now(session)))


def _expire_jobs(session: Session, before: float) -> None:
    old = select(JobRow).where(JobRow.finished_at < before, ~unfinished_users(JobRow.id).exists())
    for job in session.scalars(old.limit(cleanup.BATCH)).all():
        cleanup.remove(session, job)
