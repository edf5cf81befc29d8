"""Work that runs beside the caller's own, such as writing to the disk."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO, TypeVar

Result = TypeVar("Result")

_BATCH_BYTES = 2**20
_STEP_BYTES = 2**23


def beside(work: Callable[..., Result], *arguments: object) -> Future[Result]:
    """Start `work` on a thread of its own."""
    thread = ThreadPoolExecutor(1)
    started = thread.submit(work, *arguments)
    thread.shutdown(wait=False)
    return started


class Background:
    """One piece of work at a time. The next call raises its error."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._last: Future[object] | None = None

    def start(self, work: Callable[..., object], *arguments: object) -> None:
        self.wait()
        self._last = self._thread.submit(work, *arguments)

    def wait(self) -> None:
        if self._last:
            self._last.result()


class BatchedWriter:
    """Passes a stream's bytes to `write` in the background.

    Handing over each of a socket's small chunks would take longer than writing it.
    """

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write, self._background = lambda chunks: write(b"".join(chunks)), Background()
        self._waiting: list[bytes] = []
        self._size = 0

    def add(self, chunk: bytes) -> bool:
        """Says whether it is time to `hand_over`, which may block."""
        self._waiting.append(chunk)
        self._size += len(chunk)
        return self._size >= _BATCH_BYTES

    def hand_over(self) -> None:
        self._background.start(self._write, self._waiting)
        self._waiting, self._size = [], 0

    def finish(self) -> None:
        self._background.wait()
        self._write(self._waiting)


def write_back(file: BinaryIO, added: int) -> None:
    """Send a growing file to the disk early, which leaves little for the sync that publishes it.

    Call it after each write of `added` bytes. It does not wait, and the pages stay cached.
    """
    first, end = ((file.tell() - back) // _STEP_BYTES * _STEP_BYTES for back in (added, 0))
    if first < end and hasattr(os, "posix_fadvise"):
        os.posix_fadvise(file.fileno(), first, end - first, os.POSIX_FADV_DONTNEED)
