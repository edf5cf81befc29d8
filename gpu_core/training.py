"""From a task to its trained tables: set-up, resuming, the solver's loop, and checkpoints."""

import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from gpu_core import checkpoint
from gpu_core.backends.device import Device
from gpu_core.memory import Footprint
from gpu_core.monitor import Monitor, check_finite
from gpu_core.observer import Observer, Suspended
from gpu_core.partition.assignment import Assignment
from gpu_core.solver import Solver
from gpu_core.spec import TrainingSpec
from gpu_core.tables import HostTable
from gpu_core.tasks.base import Site, Task
from gpu_core.warm_start import WarmStart
from gpu_core.workspace import Workspace


@dataclass(frozen=True)
class Trained:
    workspace: Workspace
    samples: int
    sweeps: int


def train(
    task: Task,
    spec: TrainingSpec,
    footprint: Footprint,
    on_host: Collection[str],
    devices: Sequence[Device],
    observer: Observer,
    checkpoints: Path | None = None,
    resume_from: Sequence[Path] = (),
    warm_start: WarmStart | None = None,
) -> Trained:
    assignment = Assignment(task.degrees, footprint.sizing.partitions)
    workspace = Workspace(footprint, devices, assignment)
    # Pinning the host's tables takes as long as preparing, so the two run side by side.
    with ThreadPoolExecutor(1) as background:
        allocating = background.submit(workspace.allocate_tables)
        site = Site(footprint, assignment, devices[0], workspace.buffers[0], warm_start)
        course = task.prepare(site)
        allocating.result()
    workspace.furnish(course, on_host)
    referee = course.referee
    remembered = {**workspace.tables, **(referee.memory(workspace.tables) if referee else {})}
    done = checkpoint.restore(resume_from, remembered)
    if done is None:
        workspace.initialize(spec.seed, course.start)
    else:
        workspace.upload()
    solver = Solver(workspace, course, spec)
    monitor = Monitor(observer, solver.tally, spec.optimizer, done or 0)

    def look() -> Mapping[str, HostTable]:
        workspace.download()
        check_finite(workspace.tables.values(), spec.optimizer)
        return workspace.tables

    saved = time.monotonic()
    for fraction in solver.run(done or 0):
        monitor.note(fraction)
        if referee and referee.is_due(fraction) and referee.review(look(), fraction):
            break
        suspend = fraction < 1 and observer.should_suspend()
        due = fraction < 1 and time.monotonic() - saved >= spec.checkpoint_seconds
        if checkpoints is not None and (suspend or due):
            look()
            observer.checkpointed(checkpoint.save(checkpoints, remembered, fraction), fraction)
            saved = time.monotonic()
        if suspend:
            raise Suspended
    else:
        workspace.download()
    monitor.finish(course.hopeless_loss)
    return Trained(workspace, monitor.samples, course.sweeps)
