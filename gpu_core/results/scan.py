"""Scanning a table on all cores. One core reads memory at a fraction of the machine's rate."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

_BYTES_A_PIECE = 2**22  # less is read in about the time that waking a thread takes


class _Helpers:
    count = 0
    pool: ThreadPoolExecutor


def replace_blas_threads(cores: int) -> None:
    """For a process that serves queries: scan on threads that sleep when they have no work.

    Those of BLAS spin, and so would take the cores from other queries and processes.
    """
    threadpool_limits(1, "blas")
    _Helpers.count, _Helpers.pool = cores - 1, ThreadPoolExecutor(cores, "scan")


def scan(read: Callable[[slice], object], rows: int, size: int) -> None:
    """Call `read` on ranges that cover the `rows`, whose work is like reading `size` bytes."""
    count = min(_Helpers.count + 1, size // _BYTES_A_PIECE)
    if count < 2:
        read(slice(0, rows))
        return
    pieces = iter([slice(rows * it // count, rows * (it + 1) // count) for it in range(count)])

    def work() -> None:
        for piece in pieces:
            read(piece)

    helpers = [_Helpers.pool.submit(work) for _ in range(count - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():  # on a busy machine, this thread has done its share
            helper.result()
