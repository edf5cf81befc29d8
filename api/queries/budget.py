"""The memory that queries may hold at once, shared fairly between keys."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from api.problems import ApiError

RETRY_AFTER_SECONDS = 5


@dataclass(eq=False)
class Reservation:
    owner: str
    size: int
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class Budget:
    """For use on the event loop only, so that waiting holds no thread."""

    def __init__(self, capacity: int, headroom: int, wait_seconds: float) -> None:
        """A key that holds some memory must leave `headroom` free, for a key that holds none."""
        self._capacity = capacity
        self._headroom = headroom
        self._wait_seconds = wait_seconds
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[Reservation]] = {}

    @asynccontextmanager
    async def reserve(self, owner: str, size: int) -> AsyncIterator[Reservation]:
        """More than the capacity is granted once nothing else is held."""
        reservation = Reservation(owner, min(size, self._capacity))
        self._waiting.setdefault(owner, deque()).append(reservation)
        try:
            self._grant()
            await self._wait_for(reservation)
            yield reservation
        finally:
            if not reservation.granted.is_set():
                self._waiting[owner].remove(reservation)
            self.shrink(reservation, 0)

    def shrink(self, reservation: Reservation, size: int) -> None:
        if reservation.granted.is_set() and size < reservation.size:
            self._held -= Counter({reservation.owner: reservation.size - size})
            reservation.size = size
        self._grant()

    async def _wait_for(self, reservation: Reservation) -> None:
        try:
            async with asyncio.timeout(self._wait_seconds):
                await reservation.granted.wait()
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
            reservation = waiting[owner].popleft()
            self._held[owner] += reservation.size
            reservation.granted.set()
            self._waiting[owner] = self._waiting.pop(owner)
