"""Noticing an attempt that hangs, without mistaking a long and silent phase for one."""

import time

from worker.processes import AttemptProcess

# Well above what the lease's renewals and a driver's own threads cause.
BUSY_SHARE = 0.02  # of a core
BUSY_BYTES = 2**20


class StallWatch:
    """An attempt is alive while it sends messages, computes on the CPU, or reads and writes.

    A thread that waits for a GPU spins, so there the main thread's CPU time is no sign of life.
    Its pulse is: a hung kernel never lets it run Python again.
    """

    def __init__(self, process: AttemptProcess, seconds: float, uses_gpu: bool) -> None:
        self._process = process
        self._seconds = seconds
        self._uses_gpu = uses_gpu
        self.note_life()

    def note_life(self) -> None:
        self._quiet_since = time.monotonic()
        self._before: tuple[float, int] | None = None

    def has_stalled(self) -> bool:
        quiet = time.monotonic() - self._quiet_since
        if quiet < self._seconds / 5:  # as long as pulses come, there is nothing to measure
            return False
        cpu_seconds = self._process.cpu_seconds(with_main_thread=not self._uses_gpu)
        io_bytes = self._process.io_bytes()
        self._before = self._before or (cpu_seconds, io_bytes)
        if (
            cpu_seconds - self._before[0] > BUSY_SHARE * self._seconds
            or io_bytes - self._before[1] > BUSY_BYTES
        ):
            self.note_life()
            return False
        return quiet > self._seconds
