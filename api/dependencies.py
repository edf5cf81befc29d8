"""What routes ask for: the store, the owner, a job, a page, and reads that can wait.

The getters are async so that they cost no trip to a thread.
"""

import asyncio
import time
from asyncio import FIRST_COMPLETED
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Header, Path, Query, Request
from pydantic import BaseModel
from sqlalchemy import Select
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gpu_core.spec.requirements import ALIAS_NAME
from jobstore.access import Owner, Row
from jobstore.database.tables import JobRow
from jobstore.store import Store
from jobstore.work import jobs
from jobstore.work.events import News

Item = TypeVar("Item")

ALIAS_PATTERN = f"^{ALIAS_NAME}$"
JOB_HEADER = "Graphkiln-Job"


class AsyncDatabase:
    """Reads of the database from the event loop. Waiting holds no thread and no connection."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._began = time.monotonic()

    async def read(self, query: Callable[[Session], Item]) -> Item:
        def run() -> Item:
            with self._request.app.state.store.database.read() as session:
                return query(session)

        return await run_in_threadpool(run)

    async def wait(
        self, query: Callable[[Session], Row], statuses: Collection[str], seconds: float
    ) -> Row:
        """The row once it has one of `statuses`, or as it is after `seconds`."""
        deadline = time.monotonic() + seconds
        while (row := await self.read(query)).status not in statuses:
            if time.monotonic() >= deadline or self._request.app.state.stopping.is_set():
                break
            news = asyncio.create_task(self.news(row.id, row.status))
            left = asyncio.create_task(self._until_client_leaves())
            try:
                await asyncio.wait(
                    [news, left], timeout=deadline - time.monotonic(), return_when=FIRST_COMPLETED
                )
                if left.done():
                    break
            finally:
                news.cancel()
                left.cancel()
        return row

    async def news(self, work_id: str, status: str, last_event: int | None = None) -> News | None:
        return await self._request.app.state.watcher.news(work_id, status, self._began, last_event)

    async def _until_client_leaves(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass


async def _store(request: Request) -> Store:
    return request.app.state.store


async def _owner(request: Request) -> Owner:
    return request.state.owner


async def _database(request: Request) -> AsyncDatabase:
    return AsyncDatabase(request)


TheStore = Annotated[Store, Depends(_store)]
TheOwner = Annotated[Owner, Depends(_owner)]
TheDatabase = Annotated[AsyncDatabase, Depends(_database)]


async def _job(
    job_id: Annotated[str, Path(description="A job's id, or an alias as `@name`.")],
    request: Request,
) -> JobRow:
    owner = request.state.owner
    job = await request.app.state.cache.read(
        request.scope, (JobRow, owner, job_id), lambda session: jobs.get(session, owner, job_id)
    )
    request.state.job_id = job.id
    return job


TheJob = Annotated[JobRow, Depends(_job)]


class JobHeader:
    """Middleware that names `TheJob` of a request in its answer, whatever makes that answer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = scope.setdefault("state", {})

        async def send_named(message: Message) -> None:
            if message["type"] == "http.response.start" and "job_id" in state:
                MutableHeaders(scope=message)[JOB_HEADER] = state["job_id"]
            await send(message)

        await self._app(scope, receive, send_named)


ForAlias = Annotated[
    str | None,
    Query(
        pattern=ALIAS_PATTERN,
        description="The alias that this is made for. Its `keep` deletes what is left over.",
    ),
]

IdempotencyKey = Annotated[str | None, Header(min_length=1, max_length=255)]

Wait = Annotated[
    float,
    Query(
        ge=0, le=86_400, description="Hold the answer until it has finished, or so many seconds."
    ),
]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None


@dataclass
class Pager:
    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    cursor: Annotated[str | None, Query(description="The `next` of the page before.")] = None

    def of_rows(
        self,
        session: Session,
        query: Select[Row],
        show: Callable[[Row], Item],
        **filters: str | None,
    ) -> Page[Item]:
        """A page of a query's rows, newest first. A filter of None lets everything through."""
        id_ = query.selected_columns["id"]
        query = query.filter_by(**{k: value for k, value in filters.items() if value is not None})
        if self.cursor:
            query = query.where(id_ <= self.cursor)
        rows = session.scalars(query.order_by(id_.desc()).limit(self.limit + 1)).all()
        return self._first([show(row) for row in rows], [row.id for row in rows])

    def of_items(self, items: Sequence[Item], key: str) -> Page[Item]:
        """A page of a short list, whose items differ in their attribute `key`."""
        keys = [getattr(item, key) for item in items]
        start = keys.index(self.cursor) if self.cursor in keys else 0
        return self._first(items[start:], keys[start:])

    def _first(self, items: Sequence[Item], keys: Sequence[str]) -> Page[Item]:
        following = keys[self.limit] if len(keys) > self.limit else None
        return Page(items=list(items[: self.limit]), next=following)


ThePager = Annotated[Pager, Depends()]
