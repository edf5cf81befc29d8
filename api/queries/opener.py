"""Opening the aliases' jobs in every API process before a query asks for them.

Each process looks for such jobs every `poll_seconds`, and records in the database which it has
open. So the one that switches an alias can wait for the others.
"""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from sqlalchemy import delete, select
from starlette.concurrency import run_in_threadpool

from api.queries.open_jobs import OpenJobs
from jobstore.database.connection import OUTAGES, now
from jobstore.database.tables import ApiProcessRow, JobRow
from jobstore.runtime.daemon import repeating
from jobstore.store import Store
from jobstore.work import aliases

MOST_WAIT_SECONDS = 90
"""For the other processes. After that, their first queries wait for the job instead."""

_PAUSE_SECONDS = 0.05

log = logging.getLogger(__name__)


class Opener:
    def __init__(self, store: Store, open_jobs: OpenJobs) -> None:
        self._store, self._open_jobs = store, open_jobs
        self._id = secrets.token_hex(8)
        self._term = store.settings.lease_seconds / 2
        self._thread = ThreadPoolExecutor(1, "open")  # one job at a time bounds the memory
        self._wake = threading.Event()
        self._openings: dict[str, Future[None]] = {}
        self._recorded: list[str] = []
        self._renew_at = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        seconds = min(self._store.settings.poll_seconds, self._term / 3)
        try:
            with repeating(self._follow, seconds, self._wake):
                yield
        finally:
            self._thread.shutdown(wait=False, cancel_futures=True)
            with suppress(*OUTAGES), self._store.database.write() as session:
                session.execute(delete(ApiProcessRow).filter_by(id=self._id))

    async def open_everywhere(self, job_id: str) -> None:
        """Raises if this process cannot open the job, as when its files are damaged."""
        await asyncio.wrap_future(self._thread.submit(self._open, job_id))
        deadline = time.monotonic() + MOST_WAIT_SECONDS
        while time.monotonic() < deadline and await run_in_threadpool(self._is_awaited, job_id):
            await asyncio.sleep(_PAUSE_SECONDS)

    def _is_awaited(self, job_id: str) -> bool:
        with self._store.database.read() as session:
            others = select(ApiProcessRow.open_jobs).where(
                ApiProcessRow.id != self._id, ApiProcessRow.expires_at > now(session)
            )
            return any(job_id not in open_jobs for open_jobs in session.scalars(others))

    def _open(self, job_id: str) -> None:
        with self._store.database.read() as session:
            job = session.get(JobRow, job_id)
        if job:
            self._open_jobs.get(job).warm_up()

    def _follow(self) -> None:
        """Open the jobs that aliases need, close those that were deleted, and tell the others."""
        held = self._open_jobs.ids()
        with self._store.database.read() as session:
            wanted = aliases.jobs_to_keep_open(session)
            stored = select(JobRow.id).where(JobRow.id.in_(held))
            deleted = held - set(session.scalars(stored)) if held else held
        self._open_jobs.close(deleted)
        self._open_jobs.pinned = set(wanted)
        self._openings = {id_: self._openings.get(id_) or self._begin(id_) for id_ in set(wanted)}
        self._record(sorted(id_ for id_, opening in self._openings.items() if opening.done()))

    def _begin(self, job_id: str) -> Future[None]:
        def report(opening: Future[None]) -> None:
            if not opening.cancelled() and (error := opening.exception()):
                log.warning("could not open an alias's job: %s", error, extra={"job": job_id})
            self._wake.set()

        opening = self._thread.submit(self._open, job_id)
        opening.add_done_callback(report)
        return opening

    def _record(self, open_jobs: list[str]) -> None:
        if open_jobs == self._recorded and time.monotonic() < self._renew_at:
            return
        with self._store.database.write() as session:
            session.execute(delete(ApiProcessRow).where(ApiProcessRow.expires_at < now(session)))
            expires_at = now(session) + self._term
            session.merge(ApiProcessRow(id=self._id, open_jobs=open_jobs, expires_at=expires_at))
        self._recorded, self._renew_at = open_jobs, time.monotonic() + self._term / 3
