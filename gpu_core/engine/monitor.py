"""Watching a run: progress for the observer, and the signs of divergence."""

import math
import time
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel
from gpu_core.engine.observer import Observer, Progress
from gpu_core.engine.tables import HostTable
from gpu_core.spec.errors import DivergedError
from gpu_core.spec.spec import OptimizerSpec
from gpu_core.tasks.base import Tally

_REPORT_SECONDS = 0.25
_BYTES_WORTH_A_THREAD = 2**23


class Monitor:
    def __init__(
        self, observer: Observer, tally: Callable[[], Tally], optimizer: OptimizerSpec, done: float
    ) -> None:
        self._observer, self._tally, self._optimizer = observer, tally, optimizer
        self._first_fraction = self._fraction = done
        self._started = self._reported = time.perf_counter()
        self._last = Tally()
        self._loss: float | None = None
        observer.progress(Progress(done, 0, None, None))

    @property
    def samples(self) -> int:
        return int(self._last.samples)

    def note(self, fraction: float) -> None:
        self._fraction = fraction
        if fraction < 1 and time.perf_counter() - self._reported < _REPORT_SECONDS:
            return
        tally, self._reported = self._tally(), time.perf_counter()
        if measured := tally.loss_samples - self._last.loss_samples:
            self._loss = (tally.loss - self._last.loss) / measured
            if not math.isfinite(self._loss):
                raise _diverged("the loss is no longer finite", self._optimizer)
        self._last, elapsed = tally, self._reported - self._started
        eta = elapsed * (1 - fraction) / (fraction - self._first_fraction)
        self._observer.progress(Progress(fraction, tally.samples / elapsed, self._loss, eta))

    def finish(self, hopeless: float) -> None:
        """Also where training stopped early, or had no steps."""
        if self._fraction < 1:
            self.note(1)
        if self._loss is not None and self._loss > hopeless:
            sign = f"the loss ended at {self._loss:.3g}, far above where it began"
            raise _diverged(sign, self._optimizer)


def check_finite(tables: Iterable[HostTable], optimizer: OptimizerSpec) -> None:
    for table in tables:
        values = table.columns["values"]
        pieces = min(values.nbytes // _BYTES_WORTH_A_THREAD, THREADS)
        if not np.isfinite(in_parallel(partial(_extremes, values), len(values), pieces)).all():
            raise _diverged("some vectors are no longer finite", optimizer)


def _extremes(values: np.ndarray, first: int, end: int) -> tuple[float, float]:
    """They show any NaN or infinity, and need no temporary array."""
    return values[first:end].min(), values[first:end].max()


def _diverged(sign: str, optimizer: OptimizerSpec) -> DivergedError:
    assert optimizer.lr is not None
    return DivergedError(
        f"Training diverged: {sign}. Lower `optimizer.lr` from {optimizer.lr:g} to "
        f"{optimizer.lr / 10:g} or less, or leave it out for the default."
    )
