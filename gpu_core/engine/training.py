"""Training a workspace's tables: starting or resuming, the solver's loop, and checkpoints."""

import time
from collections.abc import Callable
from typing import Any

from gpu_core.engine import checkpoint
from gpu_core.engine.monitor import Monitor, check_finite
from gpu_core.engine.observer import Progress, Suspended
from gpu_core.engine.solver import Solver
from gpu_core.engine.stepper import TrainingSetup
from gpu_core.engine.tables import Tables
from gpu_core.engine.workspace import Workspace
from gpu_core.spec.spec import Spec

_LATEST_JUDGED_RESUME = 0.9


def train(
    spec: Spec[Any],
    workspace: Workspace,
    set_up: Callable[[], TrainingSetup],
    initialize: Callable[[Tables], None] | None = None,
) -> int:
    """Leaves the result in `workspace.tables`, and returns the samples that it trained.

    `initialize` improves on the tables' random starting values.
    """
    context = workspace.context
    if not spec.epochs:
        workspace.initialize(spec.seed, initialize)
        context.observer.progress(Progress(1, 0, None, 0))
        return 0
    setup, done = set_up(), None
    workspace.place(setup)
    if context.resume_from:
        done = checkpoint.restore(context.resume_from, _state(workspace, setup))
    if done is None:
        workspace.initialize(spec.seed, initialize)
    else:
        workspace.upload()
    return _descend(spec, workspace, setup, done or 0)


def _learned_nothing(partitions: int) -> str:
    fewer = f"allow fewer than these {partitions} partitions, " if partitions > 1 else ""
    return (
        "Training learned next to nothing: the loss stayed where guessing would put it, so the "
        f"vectors are of little use. If the data has a pattern, {fewer}raise `epochs`, or leave "
        "`optimizer` and `params` out."
    )


def _state(workspace: Workspace, setup: TrainingSetup) -> Tables:
    """What a checkpoint holds."""
    tables = workspace.tables
    return {**tables, **(setup.early_stopping.state(tables) if setup.early_stopping else {})}


def _descend(spec: Spec[Any], workspace: Workspace, setup: TrainingSetup, done: float) -> int:
    observer, checkpoints = workspace.context.observer, workspace.context.checkpoints
    solver = Solver(workspace, setup, spec)
    monitor = Monitor(observer, solver.totals, spec.optimizer, done)

    def current_tables() -> Tables:
        workspace.download()
        check_finite(workspace.tables.values(), spec.optimizer)
        return workspace.tables

    saved, stopping = time.monotonic(), setup.early_stopping
    for fraction in solver.run(done):
        monitor.note(fraction)
        if fraction == 1:
            continue
        if stopping and stopping.is_due(fraction):
            if stopping.validate(current_tables(), fraction):
                break
            observer.validated(fraction, stopping.latest_score)
        suspend = observer.should_suspend()
        due = time.monotonic() - saved >= spec.checkpoint_seconds
        if checkpoints is not None and (suspend or due):
            current_tables()
            folder = checkpoint.save(checkpoints, _state(workspace, setup), fraction)
            observer.checkpointed(folder, fraction)
            saved = time.monotonic()
        if suspend:
            raise Suspended
    else:  # also reached by a run that resumed so late that it had no step left
        if stopping:
            stopping.validate(current_tables(), 1)
        else:
            workspace.download()
    monitor.finish(setup.diverged_loss)
    # A warm start knows what it inherited, and the end of a resumed run may be too short to judge.
    is_judged = not spec.init_from and done <= _LATEST_JUDGED_RESUME
    if is_judged and setup.unlearned_loss and monitor.learned_nothing(setup.unlearned_loss):
        workspace.context.warn(_learned_nothing(workspace.footprint.choices.partitions))
    return monitor.samples
