"""A job as a worker hands it over: its spec, its plan, its devices and its folders."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from gpu_core.devices import open_device
from gpu_core.engine.context import TaskContext
from gpu_core.engine.observer import Observer
from gpu_core.job.defaults import declare
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.footprint import Footprint
from gpu_core.planning.plan import Plan
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import DeviceKind


@dataclass(frozen=True)
class Job:
    spec: TrainingSpec
    plan: Plan
    devices: Sequence[str]
    """`cpu` or `cuda:N`, one for each of `resources.devices`. A name may repeat."""

    dataset: Path
    output: Path
    """The folder that receives the artifacts."""

    evaluation: Mapping[str, Path] = field(default_factory=dict)
    """The folders of the datasets in `spec.evaluate.datasets()`, by field."""

    init_from: Path | None = None
    """The artifacts of the job in `spec.init_from`."""

    checkpoints: Path | None = None
    """Where to write checkpoints, each in a folder of its own. None writes none."""

    resume_from: Sequence[Path] = ()
    """Checkpoints of earlier attempts, newest first. The first undamaged one is used."""

    features: Path | None = None
    """The folder of the dataset, or of the job's artifacts, in `spec.features`."""

    trained_on: Path | None = None
    """For a task that `queries_its_source`: the training set of the job in `dataset`."""

    def has_room_for(self, spec: TrainingSpec, counts: Counts) -> bool:
        needed = self._footprint(spec, counts).bytes_on_device(bool(self.plan.host_buffers))
        return needed <= self.plan.device_bytes

    def open(
        self,
        stack: ExitStack,
        spec: TrainingSpec,
        counts: Counts,
        observer: Observer,
        resume_from: Sequence[Path],
    ) -> TaskContext:
        """For one run of a resolved spec. The devices are closed with `stack`."""
        devices = [
            stack.enter_context(closing(open_device(name, self.plan.device_bytes)))
            for name in self.devices
        ]
        footprint, on_host = self._footprint(spec, counts), bool(self.plan.host_buffers)
        return TaskContext(footprint, devices, on_host, observer, self.checkpoints, resume_from)

    def _footprint(self, spec: TrainingSpec, counts: Counts) -> Footprint:
        kind: DeviceKind = "cpu" if self.devices[0] == "cpu" else "cuda"
        return declare(spec, counts, kind, self.plan.partitions, self.plan.limit_bytes)
