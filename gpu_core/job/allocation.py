"""The devices that a job runs on, and the plan that bounds its memory there."""

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from gpu_core.catalog import DEFAULT_MODEL, task_of
from gpu_core.devices import open_device
from gpu_core.devices.device import Device
from gpu_core.engine.context import TaskContext
from gpu_core.engine.team.team import ALONE, Team
from gpu_core.job.defaults import declare, with_defaults
from gpu_core.job.inputs import Inputs
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.footprint import Footprint
from gpu_core.planning.plan import Plan
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import DivergedError
from gpu_core.spec.spec import DeviceKind, EvaluateSpec, ResourcesSpec
from gpu_core.tasks.runner import Runner, TaskData, TinyJob, tiny_graph

_TINY_LIMIT = 2**24


@dataclass(frozen=True)
class Allocation:
    plan: Plan
    devices: Sequence[str]
    """`cpu` or `cuda:N`, one for each of `resources.devices`. A name may repeat."""

    team: Team = ALONE
    """The job's workers, which must be as many as the plan's."""

    def has_room_for(self, spec: TrainingSpec, counts: Counts) -> bool:
        return self._needed(spec, counts) <= self.plan.device_bytes

    def smallest_for(self, spec: TrainingSpec, counts: Counts) -> "Allocation":
        """One device and the fewest partitions, for a run that is smaller than the planned one."""
        for partitions in range(1, self.plan.partitions + 1):
            own = self._with(partitions=partitions)
            if own.has_room_for(spec, counts):
                break
        own = own._with(device_bytes=own._needed(spec, counts), workers=1)
        return Allocation(own.plan, self.devices[:1])

    def _with(self, **plan: int) -> "Allocation":
        return replace(self, plan=self.plan.model_copy(update=plan))

    def _needed(self, spec: TrainingSpec, counts: Counts) -> int:
        return self._footprint(spec, counts).bytes_on_device(bool(self.plan.host_buffers))

    def open(self, stack: ExitStack, spec: TrainingSpec, counts: Counts) -> TaskContext:
        """The context of one run of a resolved spec. Its devices are closed with `stack`."""
        footprint, on_host = self._footprint(spec, counts), bool(self.plan.host_buffers)
        devices = self._open_devices(stack)
        return TaskContext(footprint, devices, on_host, team=self.team, aside=self._aside)

    def _open_devices(self, stack: ExitStack) -> list[Device]:
        return [
            stack.enter_context(closing(open_device(name, self.plan.device_bytes)))
            for name in self.devices
        ]

    def _aside(self, work: Callable[[Sequence[Device]], Any]) -> Any:
        with ExitStack() as stack:
            return work(self._open_devices(stack))

    def _footprint(self, spec: TrainingSpec, counts: Counts) -> Footprint:
        kind: DeviceKind = "cpu" if self.devices[0] == "cpu" else "cuda"
        return declare(spec, counts, kind, self.plan.partitions, self.plan.limit_bytes)

    def make_room(self) -> None:
        """Free the arrays of a finished run that reference cycles still hold, if they matter."""
        if self.plan.device_bytes > self.plan.overhead_bytes // 8:
            gc.collect()


def open_runner(spec: TrainingSpec, data: TaskData) -> Runner:
    return resolve_name(task_of(spec.model).runner)(spec.config(), data)


def warm_up(device: str) -> str:
    """Load the usual kernels, compiling them if need be, and return a description of the device.

    Raises DeviceUnavailableError, with the remedy, if the device cannot run them.
    """
    spec, graph = TrainingSpec(model=DEFAULT_MODEL), tiny_graph()
    return precompile(with_defaults(spec, graph.counts), TinyJob(graph), 1, device)


def precompile(spec: TrainingSpec, tiny: TinyJob, partitions: int, device_name: str) -> str:
    """Run on a few nodes, which compiles or loads exactly the kernels that the real job needs."""
    short: dict[str, Any] = {"evaluate": EvaluateSpec(), "resources": ResourcesSpec()}
    short["params"] = spec.params.model_copy(update=tiny.params)
    short |= {"epochs": spec.epochs and 1, "dim": tiny.dim or spec.dim}
    counts = Inputs(tiny.dataset, tiny.features).counts(spec.model)
    spec = with_defaults(spec.model_copy(update=short), counts)
    with closing(open_device(device_name, _TINY_LIMIT)) as device:
        footprint = declare(spec, counts, device.kind, min(partitions, 2), _TINY_LIMIT // 8)
        with suppress(DivergedError):
            runner = open_runner(spec, TaskData(tiny.dataset, features=tiny.features))
            runner.run(TaskContext(footprint, [device]))
        return device.description
