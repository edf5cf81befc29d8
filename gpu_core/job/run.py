"""A whole job: load, train, evaluate, export."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpu_core import __version__
from gpu_core.data.datasets import load_dataset
from gpu_core.devices import open_device
from gpu_core.engine.context import TaskContext
from gpu_core.engine.monitor import check_finite
from gpu_core.engine.observer import Observer, Stage
from gpu_core.job.plan import declare, resolve
from gpu_core.job.runners import open_runner, precompile
from gpu_core.job.spec import TrainingSpec
from gpu_core.planning.plan import Plan
from gpu_core.results.artifacts import Artifact, write_artifacts
from gpu_core.results.warm_start import WarmStart
from gpu_core.tasks.runner import Evaluation, Inputs, Warn

log = logging.getLogger(__name__)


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
            warm_start = WarmStart(job.init_from, spec, dataset.ids) if job.init_from else None
            runner = open_runner(spec, Inputs(dataset, named, warm_start))
            devices = [
                stack.enter_context(closing(open_device(name, plan.device_bytes)))
                for name in job.devices
            ]
            footprint = declare(
                spec, dataset.counts, devices[0].kind, plan.partitions, plan.limit_bytes
            )
            if tiny := runner.tiny_job():
                precompile(spec, tiny, plan.partitions, job.devices[0])
        with stage("train"):
            storage = (job.checkpoints, job.resume_from)
            on_host = bool(plan.host_buffers)
            outputs = runner.run(TaskContext(footprint, devices, on_host, watcher, *storage))
        with stage("evaluate"):
            exported = (table for export in outputs.exports for table in export.columns.values())
            check_finite(exported, spec.optimizer)
            metrics = _evaluate(outputs.evaluations, warnings.append)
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
            artifacts = write_artifacts(job.output, outputs.exports, outputs.files, manifest)
        peak = max(device.peak_bytes for device in devices)
        if keep is not None:
            keep.push(stack.pop_all())
    return Outcome(artifacts, metrics, timings, peak, outputs.samples, warnings)


def _evaluate(evaluations: Mapping[str, Evaluation], warn: Warn) -> dict[str, float]:
    metrics = {}
    for name, evaluation in evaluations.items():
        try:
            metrics.update(evaluation(warn))
        except Exception as error:  # whatever went wrong, the vectors are worth keeping
            log.warning("evaluate.%s failed", name, exc_info=True)
            warn(f"`evaluate.{name}` failed: {error}. The vectors are unaffected.")
    return metrics
