"""The memory that queries may hold at once, shared fairly between keys."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from api.problems import ApiError

RETRY_AFTER_SECONDS = 5


@dataclass(eq=False)
class Grant:
    owner: str
    size: int
    given: asyncio.Event = field(default_factory=asyncio.Event)


class Budget:
    """The queries' memory. Only the event loop uses it, so that waiting holds no thread."""

    def __init__(self, capacity: int, headroom: int, wait_seconds: float) -> None:
        """A key that holds some memory must leave `headroom` free, for a key that holds none."""
        self._capacity = capacity
        self._headroom = headroom
        self._wait_seconds = wait_seconds
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[Grant]] = {}

    @asynccontextmanager
    async def reserve(self, owner: str, size: int) -> AsyncIterator[Grant]:
        """More than the capacity is granted once nothing else is held."""
        grant = Grant(owner, min(size, self._capacity))
        self._waiting.setdefault(owner, deque()).append(grant)
        try:
            self._grant()
            if not grant.given.is_set():
                await self._wait_for(grant)
            yield grant
        finally:
            if not grant.given.is_set():
                self._waiting[owner].remove(grant)
            self.shrink(grant, 0)

    def shrink(self, grant: Grant, size: int) -> None:
        if grant.given.is_set() and size < grant.size:
            self._held -= Counter({grant.owner: grant.size - size})
            grant.size = size
        self._grant()

    async def _wait_for(self, grant: Grant) -> None:
        try:
            async with asyncio.timeout(self._wait_seconds):
                await grant.given.wait()
        except TimeoutError:
            detail = (
                f"The query waited {self._wait_seconds:g} s for others to finish. Try again, send "
                "fewer at once, or have the operator raise GRAPHKILN_QUERY_MEMORY."
            )
            raise ApiError(503, "busy", detail, {"Retry-After": str(RETRY_AFTER_SECONDS)}) from None

    def _grant(self) -> None:
        """The key that holds least goes next. Equals take turns, and none is overtaken."""
        while waiting := {owner: queue for owner, queue in self._waiting.items() if queue}:
            owner = min(waiting, key=self._held.__getitem__)
            needed = waiting[owner][0].size + (self._headroom if self._held[owner] else 0)
            if self._held.total() + needed > self._capacity:
                break
            grant = waiting[owner].popleft()
            self._held[owner] += grant.size
            grant.given.set()
            self._waiting[owner] = self._waiting.pop(owner)
