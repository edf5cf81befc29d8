"""From a task to its trained tables: set-up, resuming, the solver's loop, and checkpoints."""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpu_core.devices.device import Device
from gpu_core.engine import checkpoint
from gpu_core.engine.monitor import Monitor, check_finite
from gpu_core.engine.observer import Observer, Suspended
from gpu_core.engine.partition.assignment import Assignment
from gpu_core.engine.solver import Solver
from gpu_core.engine.tables import Tables
from gpu_core.engine.workspace import Workspace
from gpu_core.planning.footprint import Footprint
from gpu_core.results.warm_start import WarmStart
from gpu_core.spec.spec import Spec
from gpu_core.tasks.base import Course, Finish, Site, Task


@dataclass(frozen=True)
class Trained:
    tables: Tables
    finish: Finish
    samples: int
    sweeps: int


def train(
    task: Task,
    spec: Spec,
    footprint: Footprint,
    on_host: Collection[str],
    devices: Sequence[Device],
    observer: Observer,
    checkpoints: Path | None = None,
    resume_from: Sequence[Path] = (),
    warm_start: WarmStart | None = None,
) -> Trained:
    assignment = Assignment(task.degrees, footprint.sizing.partitions)
    with ThreadPoolExecutor(1) as background:
        workspace = Workspace(footprint, devices, assignment, background)
        site = Site(footprint, assignment, devices[0], workspace.buffers[0], warm_start)
        course, finish = task.prepare(site)
        workspace.furnish(course, on_host)
        done = checkpoint.restore(resume_from, _state(workspace, course)) if resume_from else None
        if done is None:
            workspace.initialize(spec.seed, course.start)
        else:
            workspace.upload()
        samples = _run(workspace, course, spec, observer, checkpoints, done or 0)
    return Trained(workspace.tables, finish, samples, course.sweeps)


def _state(workspace: Workspace, course: Course) -> Tables:
    """What a checkpoint holds."""
    tables = workspace.tables
    return {**tables, **(course.referee.memory(tables) if course.referee else {})}


def _run(
    workspace: Workspace,
    course: Course,
    spec: Spec,
    observer: Observer,
    checkpoints: Path | None,
    done: float,
) -> int:
    """Returns the samples that it trained."""
    solver = Solver(workspace, course, spec)
    monitor = Monitor(observer, solver.tally, spec.optimizer, done)

    def look() -> Tables:
        workspace.download()
        check_finite(workspace.tables.values(), spec.optimizer)
        return workspace.tables

    saved, referee = time.monotonic(), course.referee
    for fraction in solver.run(done):
        monitor.note(fraction)
        if referee and referee.is_due(fraction) and referee.review(look(), fraction):
            break
        suspend = fraction < 1 and observer.should_suspend()
        due = fraction < 1 and time.monotonic() - saved >= spec.checkpoint_seconds
        if checkpoints is not None and (suspend or due):
            look()
            folder = checkpoint.save(checkpoints, _state(workspace, course), fraction)
            observer.checkpointed(folder, fraction)
            saved = time.monotonic()
        if suspend:
            raise Suspended
    else:
        workspace.download()
    monitor.finish(course.hopeless_loss)
    return monitor.samples
