"""The sweep that every API process and worker repeats, so that no single one is needed."""

import time
from collections.abc import Mapping

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from jobstore.admission.ledger import NO_WORKER
from jobstore.database.connection import now
from jobstore.database.tables import (
    CleanupRow,
    IdleRow,
    JobRow,
    LeaseRow,
    PromotionRow,
    WorkerRow,
    unfinished_users,
)
from jobstore.store import Store
from jobstore.work import aliases, cleanup, jobs, leases
from jobstore.work.leases import Ending

BATCH = 100  # cleanups, and expired jobs, in one sweep
WATCHED_SHARE = 0.75  # of a deadline's term; whoever is alive renews it well before that

Deadline = tuple[float, float]
"""When it falls on the database's clock, and its term: how far ahead it was set."""


class DeadlineWatch:
    """One process's record of how long each deadline has gone without being renewed.

    After a laptop's sleep or a step of the clock, every deadline has passed at once, though its
    holder is about to renew it. So a deadline is missed only if it has also stayed the same for
    most of its term on the monotonic clock, which does not jump.
    """

    def __init__(self, share: float = WATCHED_SHARE) -> None:
        self._share = share
        self._first_seen: dict[str, dict[tuple[str, float], float]] = {}

    def missed(self, session: Session, kind: str, deadlines: Mapping[str, Deadline]) -> list[str]:
        """The ids of the missed ones, given all current deadlines of a kind by their ids."""
        moment, earlier = time.monotonic(), self._first_seen.get(kind, {})
        seen = {(key, at): earlier.get((key, at), moment) for key, (at, _) in deadlines.items()}
        self._first_seen[kind] = seen
        return [
            key
            for key, (at, term) in deadlines.items()
            if at <= now(session) and moment - seen[key, at] >= self._share * term
        ]


def sweep(store: Store, watch: DeadlineWatch | None = None) -> None:
    """A process passes the same `watch` each time. Without one, the database's clock is trusted."""
    watch, term = watch or DeadlineWatch(share=0), store.settings.lease_seconds
    with store.database.write() as session:
        workers = {row.id: (row.expires_at, term) for row in session.scalars(select(WorkerRow))}
        dead = watch.missed(session, "workers", workers)
        session.execute(delete(WorkerRow).where(WorkerRow.id.in_(dead)))
        # The lease of a worker that has gone will not be renewed, so it needs no watching.
        renewers = workers.keys() - dead
        held = {f"{it.work_id}.{it.member}": it for it in session.scalars(select(LeaseRow))}
        deadlines = {
            key: (lease.expires_at, term if lease.worker_id in renewers else 0)
            for key, lease in held.items()
        }
        expired = watch.missed(session, "leases", deadlines)
        for key in expired:
            ending = Ending.lost("Its worker died, froze or was cut off from the database.")
            leases.end(session, held[key], ending, store.settings)
        session.execute(delete(IdleRow).where(IdleRow.worker_id.not_in(select(WorkerRow.id))))
        if not renewers:
            waiting = update(JobRow).filter_by(status="queued").where(JobRow.counts.is_not(None))
            session.execute(
                waiting.where(JobRow.waiting_for != NO_WORKER).values(waiting_for=NO_WORKER)
            )
        aliases.drop_abandoned(session)
        if retention := store.settings.job_retention_seconds:
            _expire_jobs(session, now(session) - retention)
        cleanup.purge_datasets(session)
    if expired:
        store.broker.wake_worker()
    _tidy_due(store, watch)
    cleanup.tidy_copies(store)
    store.database.erase_deleted()


def declare_dead(session: Session, worker_id: str) -> None:
    """Let the next sweep take a worker's leases without waiting for them to run out."""
    session.execute(delete(WorkerRow).filter_by(id=worker_id))
    session.execute(update(LeaseRow).filter_by(worker_id=worker_id).values(expires_at=now(session)))


def _expire_jobs(session: Session, before: float) -> None:
    old = select(JobRow).where(JobRow.finished_at < before, ~unfinished_users(JobRow.id).exists())
    old = old.where(JobRow.part_of.is_(None), JobRow.id.not_in(select(PromotionRow.job_id)))
    for job in session.scalars(old.limit(BATCH)).all():
        if jobs.obstacle_to_deleting(session, job) is None:
            jobs.remove(session, job)


def _tidy_due(store: Store, watch: DeadlineWatch) -> None:
    with store.database.read() as session:
        rows = {row.work_id: row for row in session.scalars(select(CleanupRow))}
        deadlines = {key: (row.due_at, row.delay) for key, row in rows.items()}
        due = [rows[key] for key in watch.missed(session, "cleanups", deadlines)[:BATCH]]
    if not due:
        return
    cleanup.tidy(store, *(row.work_id for row in due))
    with store.database.write() as session:
        for done in due:
            session.execute(delete(CleanupRow).filter_by(work_id=done.work_id, due_at=done.due_at))
