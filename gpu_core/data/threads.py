"""Work on several cores that gives the results, and the first error, of working in turn."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 32  # beyond this they wait for Python's lock
_BYTES_AHEAD, _BYTES_AHEAD_A_THREAD = 2**25, 2**22


def cores() -> int:
    """Arrow's count, which follows OMP_NUM_THREADS and so a worker's CPU quota."""
    return min(pa.cpu_count(), _MOST_THREADS)


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    size: Callable[[Item], int] = lambda _: 0,
    inline: int = 0,
) -> Generator[Result]:
    """`map` on threads. Unlike `Executor.map`, it takes only a few items ahead of its reader.

    Those add up to a bounded `size` in bytes. The first `inline` items need no thread.
    """
    items, threads = iter(items), threads or cores()
    yield from map(function, islice(items, None if threads == 1 else inline))
    most_bytes = max(_BYTES_AHEAD, threads * _BYTES_AHEAD_A_THREAD)
    pool, failure = ThreadPoolExecutor(threads), None
    pending: deque[tuple[Future[Result], int]] = deque()
    try:
        while True:
            try:
                item = next(items)
            except StopIteration:
                break
            except Exception as error:  # an earlier item may have an error too
                failure = error
                break
            pending.append((pool.submit(function, item), size(item)))
            while len(pending) > threads + 1 or sum(each for _, each in pending) > most_bytes:
                yield pending.popleft()[0].result()
        while pending:
            yield pending.popleft()[0].result()
    finally:
        # No waiting: the garbage collector may close this on one of the pool's own threads.
        pool.shutdown(wait=False, cancel_futures=True)
    if failure:
        raise failure


def for_each(
    work: Callable[[Item], object], items: Iterable[Item], size: Callable[[Item], int] = lambda _: 0
) -> None:
    """`map_ahead` for work that gives no results. A single item needs no thread."""
    deque(map_ahead(work, items, size=size, inline=1), 0)
