"""Starting an attempt in milliseconds, as a fork of a process that has imported the libraries.

multiprocessing's forkserver would not do. If its server is killed, it reports running children as
ended and no longer kills them, so the ledger would give their memory away. It also runs the main
script again in each child, and preloads a user's own `worker` from the current folder.
"""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from jobstore.runtime.interpreter import start_module
from worker.hardware.cards import attempt_environment

START_SECONDS = 120
ANSWER_SECONDS = 10
_PR_SET_CHILD_SUBREAPER = 36


class Fork:
    """A child of this process, with the methods of `Popen` that the worker uses."""

    def __init__(self, pid: int, stdin: IO[bytes], stdout: IO[bytes]) -> None:
        self.pid, self.stdin, self.stdout = pid, stdin, stdout
        self._status: Future[int] = Future()
        threading.Thread(target=self._reap, daemon=True).start()

    def poll(self) -> int | None:
        return self._status.result() if self._status.done() else None

    def wait(self) -> int:
        return self._status.result()

    def kill(self) -> None:
        if not self._status.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def _reap(self) -> None:
        self._status.set_result(os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1]))


class ForkServer:
    """The worker's handle on the fork server, which exits when this process does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_ready = False

    def start(self) -> None:
        """Start the server, but only on Linux: macOS's system libraries do not survive a fork."""
        with self._lock, suppress(OSError):
            if sys.platform == "linux" and not self._process:
                with _adopting():  # which an emulator may refuse
                    self._start()

    def wait_until_ready(self) -> None:
        with self._lock, suppress(OSError):
            if self._process:
                self._await_ready(START_SECONDS)

    def fork(self, purpose: str) -> Fork | None:
        """A new attempt's process, if the server is ready. A dead or hung server is replaced."""
        with self._lock:
            if not self._process:
                return None
            try:
                self._await_ready(0)
                return self._request(purpose)
            except BlockingIOError:
                return None
            except OSError:
                with self._process, self._socket:
                    self._process.kill()
                self._start()
                return None

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            theirs.setblocking(True)  # Celery and Kombu set a default timeout now and then
            environment = attempt_environment()
            self._process = start_module("worker.attempt", "forks", environment, theirs.fileno())
        self._is_ready = False

    def _await_ready(self, seconds: float) -> None:
        if not self._is_ready:
            self._socket.settimeout(seconds)
            self._receive()
            self._socket.settimeout(ANSWER_SECONDS)
            self._is_ready = True

    def _request(self, purpose: str) -> Fork:
        with ExitStack() as ours, ExitStack() as theirs, _adopting():
            (their_input, stdin), (stdout, their_output) = _pipe(theirs, ours), _pipe(ours, theirs)
            pipes = [their_input.fileno(), their_output.fileno()]
            socket.send_fds(self._socket, [purpose.encode()], pipes)
            pid = int(self._receive())
            self._receive()  # which comes once it is our child
            ours.pop_all()
        return Fork(pid, stdin, stdout)

    def _receive(self) -> bytes:
        if not (answer := self._socket.recv(64)):
            raise ConnectionResetError
        return answer


FORK_SERVER = ForkServer()
"""The fork server of all the workers in this process."""


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    read, write = os.pipe()
    return reader.enter_context(os.fdopen(read, "rb")), writer.enter_context(os.fdopen(write, "wb"))


@contextmanager
def _adopting() -> Iterator[None]:
    """Meanwhile, a descendant whose parent exits becomes a child of this process."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)):
        raise OSError(ctypes.get_errno(), "cannot adopt processes")
    try:
        yield
    finally:
        libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))
