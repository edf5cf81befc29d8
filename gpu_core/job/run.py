"""A whole job: load, train, evaluate, export."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core import __version__
from gpu_core.catalog import task_of
from gpu_core.data.datasets import load_dataset
from gpu_core.devices import open_device
from gpu_core.engine.monitor import check_finite
from gpu_core.engine.observer import Observer, Stage
from gpu_core.engine.training import train
from gpu_core.job.plan import declare, resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.plan import Plan
from gpu_core.results.artifacts import Artifact, write_artifacts
from gpu_core.results.warm_start import WarmStart
from gpu_core.spec.errors import DivergedError
from gpu_core.spec.spec import EvaluateSpec, ResourcesSpec
from gpu_core.tasks.base import Evaluation, Toy
from gpu_core.tasks.nodes.runner import toy_graph

log = logging.getLogger(__name__)

_REHEARSAL_LIMIT = 2**24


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


@dataclass(frozen=True)
class Outcome:
    artifacts: list[Artifact]
    metrics: dict[str, float]
    timings: dict[str, float]
    """Seconds of `load`, `train`, `evaluate` and `export`."""

    peak_device_bytes: int
    samples: int
    """Positive samples trained by this attempt."""

    warnings: list[str]


def run_job(job: Job, observer: Observer | None = None, keep: ExitStack | None = None) -> Outcome:
    """Raises a GraphkilnError, or Suspended once it has written the checkpoint it was asked for.

    After a success, the devices stay open until `keep` is closed, if it is given.
    """
    watcher = observer or Observer()
    timings: dict[str, float] = {}
    warnings: list[str] = []

    @contextmanager
    def stage(name: Stage) -> Iterator[None]:
        watcher.stage(name)
        started = time.perf_counter()
        yield
        timings[name] = time.perf_counter() - started

    with ExitStack() as stack:
        with stage("load"):
            plan, dataset = job.plan, load_dataset(job.dataset)
            spec = resolve(job.spec, dataset.counts)
            named = {name: load_dataset(folder) for name, folder in job.evaluation.items()}
            task = resolve_name(task_of(spec.model).runner)(spec, dataset, named)
            warm_start = WarmStart(job.init_from, spec, dataset.ids) if job.init_from else None
            devices = [
                stack.enter_context(closing(open_device(name, plan.device_bytes)))
                for name in job.devices
            ]
            footprint = declare(
                spec, dataset.counts, devices[0].kind, plan.partitions, plan.limit_bytes
            )
            rehearse(spec, task.toy(), plan.partitions, job.devices[0])
        with stage("train"):
            trained = train(
                task,
                spec,
                footprint,
                plan.host_buffers,
                devices,
                watcher,
                job.checkpoints,
                job.resume_from,
                warm_start,
            )
            tables, finish = trained.tables, trained.finish
        with stage("evaluate"):
            check_finite(tables.values(), spec.optimizer)
            metrics = _evaluate(finish.evaluations(tables), warnings.append)
            metrics |= warm_start.metrics if warm_start else {}
        with stage("export"):
            versions = {
                "graphkiln": __version__,
                "numpy": np.__version__,
                "pyarrow": pa.__version__,
            }
            manifest = {
                "spec": spec.model_dump(mode="json"),
                "metrics": metrics,
                "device": devices[0].description,
                "versions": versions,
            }
            artifacts = write_artifacts(job.output, finish.exports(tables), manifest)
        peak = max(device.peak_bytes for device in devices)
        if keep is not None:
            keep.push(stack.pop_all())
    return Outcome(artifacts, metrics, timings, peak, trained.samples, warnings)


def _evaluate(
    evaluations: Mapping[str, Evaluation], warn: Callable[[str], None]
) -> dict[str, float]:
    metrics = {}
    for name, evaluation in evaluations.items():
        try:
            metrics.update(evaluation(warn))
        except Exception as error:  # whatever went wrong, the vectors are worth keeping
            log.warning("evaluate.%s failed", name, exc_info=True)
            warn(f"`evaluate.{name}` failed: {error}. The vectors are unaffected.")
    return metrics


def warm_up(device: str) -> str:
    """Load the usual kernels, compiling them if need be, and return a description of the device.

    Raises DeviceUnavailableError, with the remedy, if the device cannot run them.
    """
    toy = Toy(toy_graph(directed=False, weighted=False))
    return rehearse(TrainingSpec(model="deepwalk"), toy, 1, device)


def rehearse(spec: TrainingSpec, toy: Toy, partitions: int, device_name: str) -> str:
    """Train on a few nodes, which compiles or loads exactly the kernels that the real run needs."""
    short: dict[str, Any] = {"epochs": 1, "evaluate": EvaluateSpec(), "resources": ResourcesSpec()}
    short["params"] = spec.params.model_copy(update=toy.params)
    counts = toy.dataset.counts
    spec = resolve(spec.model_copy(update=short), counts)
    task = resolve_name(task_of(spec.model).runner)(spec, toy.dataset, {})
    with closing(open_device(device_name, _REHEARSAL_LIMIT)) as device:
        footprint = declare(spec, counts, device.kind, min(partitions, 2), _REHEARSAL_LIMIT // 8)
        with suppress(DivergedError):
            train(task, spec, footprint, (), [device], Observer())
        return device.description
