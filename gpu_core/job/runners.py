"""Loading a task's runner, and its kernels."""

from contextlib import closing, suppress
from pkgutil import resolve_name
from typing import Any

from gpu_core.catalog import DEFAULT_MODEL, task_of
from gpu_core.devices import open_device
from gpu_core.engine.context import TaskContext
from gpu_core.job.defaults import declare
from gpu_core.job.plan import resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.spec.errors import DivergedError
from gpu_core.spec.spec import EvaluateSpec, ResourcesSpec
from gpu_core.tasks.runner import Inputs, Runner, TinyJob, tiny_graph

_TINY_LIMIT = 2**24


def open_runner(spec: TrainingSpec, inputs: Inputs) -> Runner:
    return resolve_name(task_of(spec.model).runner)(spec, inputs)


def warm_up(device: str) -> str:
    """Load the usual kernels, compiling them if need be, and return a description of the device.

    Raises DeviceUnavailableError, with the remedy, if the device cannot run them.
    """
    spec, graph = TrainingSpec(model=DEFAULT_MODEL), tiny_graph()
    return precompile(resolve(spec, graph.counts), TinyJob(graph), 1, device)


def precompile(spec: TrainingSpec, tiny: TinyJob, partitions: int, device_name: str) -> str:
    """Run on a few nodes, which compiles or loads exactly the kernels that the real job needs."""
    short: dict[str, Any] = {"evaluate": EvaluateSpec(), "resources": ResourcesSpec()}
    short["params"] = spec.params.model_copy(update=tiny.params)
    short["epochs"] = spec.epochs and 1
    inputs = Inputs(tiny.dataset, features=tiny.features)
    counts = inputs.counts
    spec = resolve(spec.model_copy(update=short), counts)
    with closing(open_device(device_name, _TINY_LIMIT)) as device:
        footprint = declare(spec, counts, device.kind, min(partitions, 2), _TINY_LIMIT // 8)
        with suppress(DivergedError):
            open_runner(spec, inputs).run(TaskContext(footprint, [device]))
        return device.description
