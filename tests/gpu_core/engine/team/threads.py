"""Workers as threads, joined by real sockets on the loopback."""

from concurrent.futures import Future, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from gpu_core.engine.team.team import Seat
from tests.service.support import require_pytorch


class Host:
    def __init__(self):
        self._leader, self.abandoned = Future(), Future()
        self.announce, self.leader = self._leader.set_result, self._leader.result
        self.waits = 0

    def is_waiting(self):
        self.waits += 1

    def abandon(self, error):
        if not self.abandoned.done():
            self.abandoned.set_result(error)


def address_of(rank):
    return f"127.0.0.{rank + 2}"


def join(rank, size, host, timeout=60):
    require_pytorch()
    from gpu_core.engine.team.link import join

    return join(Seat(rank, size, address_of(rank), timeout), "cpu", host)


def on_workers(size, work, host=None, timeout=60):
    """What `work(team)` gives on each."""
    require_pytorch()
    host = host or Host()

    def run(rank):
        team = join(rank, size, host, timeout)
        try:
            return work(team)
        finally:
            team.close()

    # A job confines BLAS to one thread, which only one of a process's threads is allowed to do.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(size) as threads:
        return list(threads.map(run, range(size)))
