"""Further API processes on one port, since Python runs one process's requests in turn.

The first process accepts every connection, and passes it to whichever has the fewest. The kernel
would often give several to one process, and none to another. A process is forked only when its
first connection comes, so a quiet service has just one.
"""

import gc
import logging
import mmap
import multiprocessing
import signal
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np

_HANDED, _TAKEN, _OPEN = range(3)
_RESTART_SECONDS = 0.5

log = logging.getLogger(__name__)


class Lane:
    """The way from the first process to another: a pair of sockets, and counts of connections."""

    def __init__(self) -> None:
        self.entrance, self.exit = socket.socketpair()
        self.entrance.setblocking(False)
        # Shared memory, in which each count has one writer.
        self._counts = np.frombuffer(mmap.mmap(-1, 24), np.int64)

    @property
    def load(self) -> int:
        """The connections that are on their way, or open in the other process."""
        handed, taken, still_open = self._counts.tolist()
        return handed - taken + still_open

    def hand_over(self, connection: socket.socket) -> bool:
        """False if the lane is full or its process is gone for good."""
        try:
            socket.send_fds(self.entrance, [b"."], [connection.fileno()])
        except OSError:
            return False
        self._counts[_HANDED] += 1
        connection.close()
        return True

    def take(self) -> socket.socket:
        """The next connection. Raises EOFError once no more will come."""
        message, descriptors, _, _ = socket.recv_fds(self.exit, 1, 1)
        if not message:
            raise EOFError
        self._counts[_TAKEN] += 1
        if not descriptors:  # the process has too many, and the kernel has closed this one
            raise ConnectionAbortedError
        return socket.socket(fileno=descriptors[0])

    def report(self, open_connections: int) -> None:
        self._counts[_OPEN] = open_connections


@contextmanager
def lanes_to_processes(count: int, serve: Callable[[Lane], None]) -> Iterator[Sequence[Lane]]:
    """`serve` runs in a process for each lane that is used, and must return when the lane ends.

    This forks, so it comes before any thread or connection is made.
    """
    if not count:
        yield ()
        return
    lanes = [Lane() for _ in range(count)]
    gc.freeze()  # or each process's collector would copy the pages that they share
    parent = _fork(_fork_on_demand, lanes, serve)
    for lane in lanes:
        lane.exit.close()
    try:
        yield lanes
    finally:
        for lane in lanes:
            lane.entrance.close()
        parent.join()


def _fork_on_demand(lanes: list[Lane], serve: Callable[[Lane], None]) -> None:
    """Start a lane's process whenever a connection waits and it has none, as after a crash."""
    for number in (signal.SIGINT, signal.SIGTERM):  # the first process ends the lanes in good order
        signal.signal(number, signal.SIG_IGN)
    for lane in lanes:
        lane.entrance.close()
    running: dict[Lane, BaseProcess] = {}
    while lanes:
        watched: dict[Any, Lane] = {
            running[it].sentinel if it in running else it.exit: it for it in lanes
        }
        for lane in map(watched.__getitem__, wait(watched)):
            if process := running.pop(lane, None):
                process.join()
                lane.report(0)
                if process.exitcode:
                    log.error("an API process ended with status %d", process.exitcode)
                    time.sleep(_RESTART_SECONDS)
            elif lane.exit.recv(1, socket.MSG_PEEK):
                running[lane] = _fork(serve, lane)
            else:
                lanes.remove(lane)


def _fork(run: Callable[..., None], *arguments: Any) -> BaseProcess:
    process = multiprocessing.get_context("fork").Process(target=run, args=arguments)
    process.start()
    return process
