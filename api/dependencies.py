"""What endpoints ask for. The getters are async so that they cost no trip to a thread."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool

from jobstore.access.owners import Owner
from jobstore.database.tables import JobRow
from jobstore.store import Store
from jobstore.work import jobs

Item = TypeVar("Item")


class Reader:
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
        self, query: Callable[[Session], Item], is_done: Callable[[Item], bool], seconds: float
    ) -> Item:
        deadline = time.monotonic() + seconds
        while not is_done(item := await self.read(query)):
            left = deadline - time.monotonic()
            if left <= 0 or await self._request.is_disconnected() or not await self.pause(left):
                break
        return item

    async def pause(self, at_most: float = 0.25) -> bool:
        """Sleep a small share of the time waited so far. False if the server is stopping."""
        waited = time.monotonic() - self._began
        await asyncio.sleep(min(0.005 + waited / 50, 0.25, at_most))
        return not self._request.app.state.stopping.is_set()


async def _store(request: Request) -> Store:
    return request.app.state.store


async def _owner(request: Request) -> Owner:
    return request.state.owner


async def _reader(request: Request) -> Reader:
    return Reader(request)


TheStore = Annotated[Store, Depends(_store)]
TheOwner = Annotated[Owner, Depends(_owner)]
TheReader = Annotated[Reader, Depends(_reader)]


async def _job(job_id: str, owner: TheOwner, reader: TheReader) -> JobRow:
    return await reader.read(lambda session: jobs.get(session, owner, job_id))


TheJob = Annotated[JobRow, Depends(_job)]

Wait = Annotated[
    float,
    Query(
        ge=0, le=86_400, description="Hold the answer until it has finished, or so many seconds."
    ),
]
