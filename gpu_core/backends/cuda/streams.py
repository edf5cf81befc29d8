"""Work beside the current stream, and work that is recorded once and replayed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cupy as cp

_FEWEST_REPLAYS = 3  # recording costs about as much as two launches of the same work


def mark(stream: cp.cuda.Stream | None = None) -> cp.cuda.Event:
    return (stream or cp.cuda.get_current_stream()).record(cp.cuda.Event(disable_timing=True))


class SideStream:
    def __init__(self) -> None:
        self._stream = cp.cuda.Stream(non_blocking=True)

    @contextmanager
    def beside(self, after: cp.cuda.Event | None = None) -> Iterator[None]:
        """What is launched inside waits only for `after`, or else for all work so far."""
        self._stream.wait_event(after or mark())
        with self._stream:
            yield

    def join(self) -> None:
        cp.cuda.get_current_stream().wait_event(mark(self._stream))


def repeat(work: Callable[[], None], count: int) -> None:
    """As a CUDA graph, since short kernels run faster than Python can launch them."""
    if count <= _FEWEST_REPLAYS:
        for _ in range(count):
            work()
        return
    work()  # which loads whatever cannot be loaded during a recording
    stream = cp.cuda.get_current_stream()
    stream.begin_capture()
    try:
        work()
    finally:
        graph = stream.end_capture()
    for _ in range(count - 1):
        graph.launch(stream)
