"""Keys and jobs as the database has them now, without reading them for each request."""

import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.types import Scope

from jobstore.database.connection import Database

Item = TypeVar("Item")

_MOST_ITEMS = 256
_SECONDS_CHECKED = 0.05
"""For so long after its own check, a request makes no other. Its body may take far longer."""


class ReadCache:
    """The results of reads, all of which are dropped once anything is written to the database.

    Each request checks for that, so it sees every change that was made before it arrived.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._version: object = None
        self._items: dict[Hashable, Any] = {}

    async def read(self, scope: Scope, key: Hashable, query: Callable[[Session], Item]) -> Item:
        """`key` holds all that the query depends on. Its result is shared, and must not change."""
        state = scope.setdefault("state", {})
        if time.monotonic() > state.get("checked_until", 0):
            await self._check()
            state["checked_until"] = time.monotonic() + _SECONDS_CHECKED
        if key not in (items := self._items):
            items[key] = await run_in_threadpool(self._read, query)
        return items[key]

    async def _check(self) -> None:
        database = self._database
        version = (
            await run_in_threadpool(database.version) if database.is_remote else database.version()
        )
        if version != self._version or len(self._items) >= _MOST_ITEMS:
            self._version, self._items = version, {}

    def _read(self, query: Callable[[Session], Item]) -> Item:
        with self._database.read() as session:
            return query(session)
