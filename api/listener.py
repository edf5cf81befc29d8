"""The listening socket. It keeps connections from taking all of the process's file descriptors."""

import logging
import resource
import select
import socket
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from api.problems import MEDIA_TYPE, ApiError

MOST_CONNECTIONS = 10_000
SHARE_OF_DESCRIPTORS = 5 / 8  # the rest is for files, the database and a worker's pipes

_SETTLING_SECONDS = 0.05
_WARNING_SECONDS = 60

log = logging.getLogger(__name__)


class Listener(socket.socket):
    """At the limit, a new connection replaces the oldest idle one, or gets 503 if all are busy.

    uvicorn's `limit_concurrency` would not do: it accepts without limit, and only refuses requests.
    """

    protocols: Collection[Any] = ()
    """uvicorn's, one for each connection."""

    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._limit = min(int(descriptors * SHARE_OF_DESCRIPTORS), MOST_CONNECTIONS)
        self._accepted_at: WeakKeyDictionary[socket.socket, float] = WeakKeyDictionary()
        self._last_accept = self._next_warning = 0.0

    def accept(self) -> tuple[socket.socket, Any]:
        if len(self._accepted_at) >= self._limit and not self._has_room():
            raise BlockingIOError  # the event loop comes back while a connection is waiting
        connection, address = super().accept()
        self._accepted_at[connection] = self._last_accept = time.monotonic()
        return connection, address

    def _has_room(self) -> bool:
        """If not, this starts to make some."""
        for closed in [each for each in self._accepted_at if each.fileno() < 0]:
            del self._accepted_at[closed]
        if len(self._accepted_at) < self._limit:
            return True
        (arrivals := select.poll()).register(self, select.POLLIN)
        if not arrivals.poll(0):
            return False
        self._warn()
        idle = {
            each.transport.get_extra_info("socket").fileno(): each.transport
            for each in self.protocols
            if (each.cycle is None or each.cycle.response_complete)
            and not each.transport.get_write_buffer_size()
        }
        if oldest := next((each for each in self._accepted_at if each.fileno() in idle), None):
            idle[oldest.fileno()].close()
        elif time.monotonic() > self._last_accept + _SETTLING_SECONDS:  # uvicorn knows them all
            self._refuse()
        return False

    def _refuse(self) -> None:
        detail = "The service has as many requests under way as it can hold. Try again shortly."
        body = bytes(ApiError(503, "busy", detail).response().body)
        head = (
            "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\n"
            f"Content-Type: {MEDIA_TYPE}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        with super().accept()[0] as connection, suppress(OSError):
            connection.setblocking(False)
            connection.send(head.encode() + body)
            connection.recv(2**16)  # closing with the request unread would reset the connection

    def _warn(self) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARNING_SECONDS
            log.warning(
                "at the limit of %d connections: closing idle ones, or refusing new ones. "
                "`ulimit -n` sets the limit.",
                self._limit,
            )
