"""One poll of the database for all the requests that wait for a job or a dataset to change."""

import asyncio
import logging
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.concurrency import run_in_threadpool

from jobstore.database.connection import Database
from jobstore.work import events
from jobstore.work.events import News

SHORTEST_PAUSE, LONGEST_PAUSE = 0.005, 0.25
_SHARE_OF_WAIT = 1 / 50
_SHARE_OF_A_CORE = 1 / 10

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Waiter:
    work_id: str
    status: str
    last_event: int | None
    began: float
    news: asyncio.Future[News | None] = field(default_factory=asyncio.Future)


class Watcher:
    def __init__(self, database: Database, stopping: threading.Event) -> None:
        self._database = database
        self._stopping = stopping
        self._waiters: set[_Waiter] = set()
        self._joined = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._last_poll = self._poll_seconds = 0.0

    async def news(
        self, work_id: str, status: str, began: float, last_event: int | None = None
    ) -> News | None:
        """Waits for another status than `status`, or for events after `last_event` if it is given.

        None if the work has gone, the database fails or the server is stopping. `began` is when
        the request began to wait: the longer ago, the later it may hear.
        """
        self._waiters.add(waiter := _Waiter(work_id, status, last_event, began))
        self._joined.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())
        try:
            return await waiter.news
        finally:
            self._waiters.discard(waiter)

    async def _watch(self) -> None:
        while self._waiters:
            if (pause := self._next_poll() - time.monotonic()) > 0:
                self._joined.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._joined.wait(), pause)
                continue
            waiters, found = list(self._waiters), {}
            if not self._stopping.is_set():
                try:
                    found = await run_in_threadpool(self._poll, waiters)
                except Exception as error:  # nobody may be left waiting
                    log.warning("could not read the database: %s", error)
            self._last_poll = time.monotonic()
            for waiter in waiters:
                _tell(waiter, found.get(waiter.work_id))

    def _next_poll(self) -> float:
        waited = time.monotonic() - max(waiter.began for waiter in self._waiters)
        pause = max(SHORTEST_PAUSE + waited * _SHARE_OF_WAIT, self._poll_seconds / _SHARE_OF_A_CORE)
        return self._last_poll + min(pause, LONGEST_PAUSE)

    def _poll(self, waiters: Collection[_Waiter]) -> dict[str, News]:
        began, after = time.thread_time(), dict[str, int]()
        for each in waiters:
            if each.last_event is not None:
                after[each.work_id] = min(each.last_event, after.get(each.work_id, each.last_event))
        with self._database.read() as session:
            found = events.news(session, {each.work_id for each in waiters}, after)
        self._poll_seconds = time.thread_time() - began
        return found


def _tell(waiter: _Waiter, news: News | None) -> None:
    if news:
        since = waiter.last_event
        fresh = [] if since is None else [row for row in news.events if row.id > since]
        if news.status == waiter.status and not fresh:
            return
        news = News(news.status, fresh)
    if not waiter.news.done():
        waiter.news.set_result(news)
