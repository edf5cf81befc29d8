"""Training a workspace's tables: starting or resuming, progress, divergence and checkpoints."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel
from gpu_core.engine import checkpoint
from gpu_core.engine.context import TaskContext
from gpu_core.engine.observer import Observer, Progress, Suspended
from gpu_core.engine.solver import Solver
from gpu_core.engine.stepper import EarlyStopping, LossTotals, TrainingSetup
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.team.team import ALONE, Team
from gpu_core.engine.workspace import Workspace
from gpu_core.spec.config import NO_OPTIMIZER, Config, Optimizer
from gpu_core.spec.errors import DivergedError

_REPORT_SECONDS = 0.25
_BYTES_WORTH_A_THREAD = 2**23

_LATEST_JUDGED_RESUME = 0.9


class Monitor:
    def __init__(
        self,
        observer: Observer,
        totals: Callable[[], LossTotals],
        optimizer: Optimizer,
        done: float,
        team: Team = ALONE,
    ) -> None:
        self._observer, self._totals, self._optimizer = observer, totals, optimizer
        self._team = team
        self._first_fraction = self.fraction = done
        self._started = self._reported = time.perf_counter()
        self._last = self._halfway = LossTotals()
        self._loss: float | None = None
        observer.progress(Progress(done, 0, None, None))

    @property
    def samples(self) -> int:
        return int(self._last.samples)

    def note(self, fraction: float) -> None:
        self.fraction = fraction
        (is_due,) = self._team.any(time.perf_counter() - self._reported >= _REPORT_SECONDS)
        if fraction < 1 and not is_due:
            return
        totals, self._reported = self._totals(), time.perf_counter()
        if measured := totals.loss_samples - self._last.loss_samples:
            self._loss = (totals.loss - self._last.loss) / measured
            if not math.isfinite(self._loss):
                raise _diverged("the loss is no longer finite", self._optimizer)
        if fraction <= 0.5:
            self._halfway = totals
        self._last, elapsed = totals, self._reported - self._started
        eta = elapsed * (1 - fraction) / (fraction - self._first_fraction)
        self._observer.progress(Progress(fraction, totals.samples / elapsed, self._loss, eta))

    def finish(self, diverged_loss: float) -> None:
        """Report the end and check for divergence, also where training stopped early."""
        if self.fraction < 1:
            self.note(1)
        if self._loss is not None and self._loss > diverged_loss:
            sign = f"the loss ended at {self._loss:.3g}, far above where it began"
            raise _diverged(sign, self._optimizer)

    def learned_nothing(self, unlearned_loss: float) -> bool:
        """Whether the loss stayed high in the run's second half.

        One report may cover too little.
        """
        measured = self._last.loss_samples - self._halfway.loss_samples
        return self._last.loss - self._halfway.loss > unlearned_loss * measured


def check_finite(tables: Iterable[HostTable], optimizer: Optimizer) -> None:
    for table in tables:
        values = table.values
        pieces = min(values.nbytes // _BYTES_WORTH_A_THREAD, THREADS)
        if not np.isfinite(in_parallel(partial(_extremes, values), len(values), pieces)).all():
            raise _diverged("some vectors are no longer finite", optimizer)


def _extremes(values: np.ndarray, first: int, end: int) -> tuple[float, float]:
    """Two extreme values, which show any NaN or infinity and need no copy."""
    own = values[first:end]
    if own.dtype == np.float16:  # NumPy compares its bits a hundred times as fast
        bits = own.view(np.int16).max(), own.view(np.uint16).max()
        return bits[0].view(np.float16), bits[1].view(np.float16)
    return own.min(), own.max()


def _diverged(sign: str, optimizer: Optimizer) -> DivergedError:
    if optimizer == NO_OPTIMIZER:
        return DivergedError(f"The job failed: {sign}. Look for extreme numbers in its input.")
    return DivergedError(
        f"Training diverged: {sign}. Lower `optimizer.lr` from {optimizer.lr:g}: leave it out for "
        "the default, or if this was the default, try a tenth of it."
    )


class IterativeMethod(Protocol):
    """The SGD solver is one."""

    def run(self, done: float) -> Iterator[float]:
        """Go on from the fraction `done`, and yield the fraction reached after each step."""

    def totals(self) -> LossTotals: ...

    def download(self) -> Tables:
        """The host's tables, brought up to date."""


def train(
    spec: Config[Any],
    workspace: Workspace,
    set_up: Callable[[], TrainingSetup],
    initialize: Callable[[Tables], None] | None = None,
) -> int:
    """Leaves the result in `workspace.tables`, and returns the samples that it trained.

    `initialize` improves on the tables' random starting values. On several workers, only the
    leader calls it and only the leader returns: the others raise HandedOver.
    """
    context, team = workspace.context, workspace.team
    if not spec.epochs:
        workspace.initialize(spec.seed, initialize)
        context.observer.progress(Progress(1, 0, None, 0))
        workspace.finish()
        return 0
    setup, done = set_up(), None
    stopping = setup.early_stopping
    workspace.place(setup)
    if context.resume_from:
        done = checkpoint.restore(context.resume_from, _state(workspace.tables, stopping), team)
    if done is None:
        workspace.initialize(spec.seed, initialize)
    else:
        workspace.upload()
    done = done or 0
    solver = Solver(workspace, setup, spec)
    before = team.traffic
    monitor = iterate(spec, context, solver, done, stopping)
    team.record_run(before, sweeps=setup.sweeps * (monitor.fraction - done))
    monitor.finish(setup.diverged_loss)
    workspace.finish()
    # A warm start knows what it inherited, and the end of a resumed run may be too short to judge.
    is_judged = initialize is None and done <= _LATEST_JUDGED_RESUME
    if is_judged and setup.unlearned_loss and monitor.learned_nothing(setup.unlearned_loss):
        context.warn(_learned_nothing(workspace.assignment.partitions))
    return monitor.samples


def iterate(
    spec: Config[Any],
    context: TaskContext,
    method: IterativeMethod,
    done: float,
    stopping: EarlyStopping | None = None,
) -> Monitor:
    """Run it from the fraction `done` on, with progress and checkpoints, and download the end."""
    observer, checkpoints, team = context.observer, context.checkpoints, context.team
    monitor = Monitor(observer, method.totals, spec.optimizer, done, team)

    def current_tables() -> Tables:
        tables = method.download()
        check_finite(tables.values(), spec.optimizer)
        return tables

    saved = time.monotonic()
    for fraction in method.run(done):
        monitor.note(fraction)
        if fraction == 1:
            continue
        if stopping and stopping.is_due(fraction):
            if stopping.validate(current_tables(), fraction):
                break
            observer.validated(fraction, stopping.latest_score)
        due = time.monotonic() - saved >= spec.checkpoint_seconds
        suspend, due = team.any(observer.should_suspend(), due)
        if checkpoints is not None and (suspend or due):
            state = _state(current_tables(), stopping)
            observer.checkpointed(checkpoint.save(checkpoints, state, fraction, team), fraction)
            saved = time.monotonic()
        if suspend:
            raise Suspended
    else:  # also reached by a run that resumed so late that it had no step left
        if stopping:
            stopping.validate(current_tables(), 1)
        else:
            method.download()
    return monitor


def _learned_nothing(partitions: int) -> str:
    fewer = f"allow fewer than these {partitions} partitions, " if partitions > 1 else ""
    return (
        "Training learned next to nothing: the loss stayed where guessing would put it, so the "
        f"vectors are of little use. If the data has a pattern, {fewer}raise `epochs`, or leave "
        "`optimizer` and `params` out."
    )


def _state(tables: Tables, stopping: EarlyStopping | None) -> Tables:
    """What a checkpoint holds."""
    return {**tables, **(stopping.state(tables) if stopping else {})}
