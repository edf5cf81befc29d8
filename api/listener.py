"""The listening socket. It keeps connections from taking all of the process's file descriptors."""

import logging
import resource
import select
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from api.problems import MEDIA_TYPE, ApiError
from api.processes import Lane

MOST_CONNECTIONS = 10_000
SHARE_OF_DESCRIPTORS = 5 / 8  # the rest is for files, the database and a worker's pipes

_SETTLING_SECONDS = 0.05  # for a new connection's request to be read, or an idle one to close
_WARNING_SECONDS = 60

log = logging.getLogger(__name__)


class _Connection(socket.socket):
    def __init__(
        self, plain: socket.socket, client: tuple[str, int], on_close: Callable[[Any], None]
    ) -> None:
        super().__init__(fileno=plain.detach())
        self.client, self.accepted_at, self.is_closing = client, time.monotonic(), False
        self._on_close = on_close

    def close(self) -> None:
        self._on_close(self)
        super().close()


class Listener(socket.socket):
    """A listening socket with a limit on its connections.

    At the limit, a new connection replaces the oldest idle one, or gets 503 if all are busy.
    uvicorn's options would not do: `limit_concurrency` accepts without limit and only refuses
    requests, so clients that send nothing would lock all others out.
    """

    def __init__(self, bound: socket.socket, lanes: Sequence[Lane] = ()) -> None:
        """It shares its connections with the processes at the end of the `lanes`."""
        super().__init__(fileno=bound.detach())
        self._lanes = lanes
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._limit = min(int(descriptors * SHARE_OF_DESCRIPTORS), MOST_CONNECTIONS)
        self._connections: dict[_Connection, None] = {}  # the oldest first
        self._requests: Counter[tuple[str, int]] = Counter()  # under way, by client
        self._closed_by = self._next_warning = 0.0

    def watching(self, app: ASGIApp) -> ASGIApp:
        """The app, wrapped so that the listener knows which connections have a request."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            client = scope["client"]
            self._requests[client] += 1
            try:
                await app(scope, receive, send)
            finally:
                self._requests[client] -= 1
                if not self._requests[client]:
                    del self._requests[client]

        return watched

    def accept(self) -> tuple[socket.socket, Any]:
        if len(self._connections) >= self._limit:
            self._ask_for_room()
            raise BlockingIOError  # the event loop comes back while a connection is waiting
        plain, address = self._next()
        lane = min(self._lanes, key=lambda it: it.load, default=None)
        if lane and lane.load < len(self._connections) and lane.hand_over(plain):
            raise BlockingIOError
        self._connections[connection := _Connection(plain, address[:2], self._forget)] = None
        self._closed_by = 0
        return connection, address

    def _next(self) -> tuple[socket.socket, Any]:
        return super().accept()

    def _forget(self, connection: _Connection) -> None:
        self._connections.pop(connection, None)

    def _ask_for_room(self) -> None:
        (arrivals := select.poll()).register(self, select.POLLIN)
        if arrivals.poll(0) and time.monotonic() > self._closed_by:
            self._warn()
            self._make_room()

    def _make_room(self) -> None:
        for connection in self._connections:
            if connection.client in self._requests or connection.is_closing:
                continue
            if time.monotonic() > connection.accepted_at + _SETTLING_SECONDS:
                connection.is_closing = True
                self._closed_by = time.monotonic() + _SETTLING_SECONDS
                # uvicorn takes this for the client's leaving, sends what is left and closes.
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RD)
            return
        self._refuse()

    def _refuse(self) -> None:
        detail = "The service has as many requests under way as it can hold. Try again shortly."
        body = bytes(ApiError(503, "busy", detail).response().body)
        head = (
            "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\n"
            f"Content-Type: {MEDIA_TYPE}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        with self._next()[0] as connection, suppress(OSError):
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


class LaneListener(Listener):
    """The listener of a further process, whose connections come from the first one."""

    def __init__(self, lane: Lane) -> None:
        super().__init__(lane.exit.dup())
        self._lane = lane
        self.ended = threading.Event()
        """Set once the first process has stopped."""

    def listen(self, backlog: int = 0) -> None:
        pass

    def accept(self) -> tuple[socket.socket, Any]:
        accepted = super().accept()
        self._lane.report(len(self._connections))
        return accepted

    def _next(self) -> tuple[socket.socket, Any]:
        try:
            connection = self._lane.take()
        except EOFError:
            self.ended.set()
            raise BlockingIOError from None
        try:
            return connection, connection.getpeername()
        except OSError:  # the client has left
            connection.close()
            raise ConnectionAbortedError from None

    def _forget(self, connection: _Connection) -> None:
        super()._forget(connection)
        self._lane.report(len(self._connections))
