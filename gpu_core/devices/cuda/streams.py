"""Work beside the current stream, and work that is recorded once and replayed."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cupy as cp

_FEWEST_REPLAYS = 3  # recording costs about as much as two launches of the same work
_GRAPHS_KEPT = 8  # more than can be queued, so that none is destroyed while it runs


def mark(stream: cp.cuda.Stream) -> cp.cuda.Event:
    return stream.record(cp.cuda.Event(disable_timing=True))


class SideStream:
    def __init__(self) -> None:
        self._stream = cp.cuda.Stream(non_blocking=True)

    @contextmanager
    def beside(self) -> Iterator[None]:
        """What is launched inside follows all work so far, but not what comes after it."""
        self._stream.wait_event(mark(cp.cuda.get_current_stream()))
        with self._stream:
            yield

    def join(self) -> None:
        cp.cuda.get_current_stream().wait_event(mark(self._stream))


class Repeater:
    """Replays work as a CUDA graph, since short kernels run faster than Python can launch them."""

    def __init__(self) -> None:
        self._graphs: deque[cp.cuda.Graph] = deque(maxlen=_GRAPHS_KEPT)

    def repeat(self, work: Callable[[], None], count: int) -> None:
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
            self._graphs.append(stream.end_capture())
        for _ in range(count - 1):
            self._graphs[-1].launch(stream)
