"""A whole job: load, train (after a search, with `tune`), evaluate, export."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpu_core import __version__
from gpu_core.catalog import task_of
from gpu_core.data.datasets import joined_ids, load_dataset
from gpu_core.engine.context import TaskContext
from gpu_core.engine.monitor import check_finite
from gpu_core.engine.observer import Observer, Stage
from gpu_core.job.order import Job
from gpu_core.job.plan import resolve, warnings_of
from gpu_core.job.results import results_in_folder
from gpu_core.job.runners import open_runner, precompile
from gpu_core.job.spec import TrainingSpec
from gpu_core.results.artifacts import Artifact, write_artifacts, writers_of
from gpu_core.results.holdouts import HoldoutHistory
from gpu_core.results.warm_start import WarmStart
from gpu_core.tasks.runner import Evaluation, Inputs, Runner, Warn

log = logging.getLogger(__name__)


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
    exported: dict[str, int]
    """`nodes` and `id_bytes` of the embeddings, which features can make more than the dataset's."""

    best_spec: dict[str, Any] | None
    omitted: list[str]
    """The artifacts that `outputs` left out."""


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

        def prepare(observer: Observer, resume_from: Sequence[Path]) -> tuple[Runner, TaskContext]:
            runner = open_runner(spec, inputs)
            context = job.open(stack, spec, inputs.counts, observer, resume_from)
            if tiny := runner.tiny_job():
                precompile(spec, tiny, job.plan.partitions, job.devices[0])
            return runner, context

        with stage("load"):
            spec, inputs = _load(job)
            warnings += warnings_of(job.plan, spec, inputs.counts)
            if spec.tune:
                from gpu_core.job.tune.search import Search  # Optuna is slow to import

                search = Search(job, spec, inputs, watcher)
            else:
                search, (runner, context) = None, prepare(watcher, job.resume_from)
        with stage("train"):
            if search:
                spec = search.run(warnings.append)
                runner, context = prepare(search, search.resume_from)
            outputs = runner.run(replace(context, warn=warnings.append, output=job.output))
        with stage("evaluate"):
            check_finite(outputs.tables, spec.optimizer)
            metrics = _evaluate(outputs.evaluations, warnings.append)
            holdouts = HoldoutHistory(spec, inputs.dataset, inputs.warm_start)
            if inputs.warm_start:
                metrics |= inputs.warm_start.metrics
                warnings += inputs.warm_start.warnings(inputs.dataset) + holdouts.warnings
            metrics |= search.metrics if search else {}
        with stage("export"):
            versions = {
                "graphkiln": __version__,
                "numpy": np.__version__,
                "pyarrow": pa.__version__,
            }
            manifest: dict[str, Any] = {
                "spec": spec.model_dump(mode="json"),
                "metrics": metrics,
                "unseen": holdouts.unseen,
                "device": context.devices[0].description,
                "versions": versions,
            }
            writers = writers_of(outputs.exports, outputs.files, spec.outputs)
            writers |= search.files if search else {}
            wanted = writers if spec.outputs is None else spec.outputs
            if omitted := [name for name in writers if name not in wanted]:
                manifest["omitted"] = omitted
            writers = {name: writers[name] for name in writers if name in wanted}
            artifacts = write_artifacts(job.output, writers, manifest, outputs.written)
        peak = max(device.peak_bytes for device in context.devices)
        if keep is not None:
            keep.push(stack.pop_all())
    exported = {}
    if outputs.exports:
        exported = {"nodes": len(outputs.exports[0].ids), "id_bytes": outputs.exports[0].ids.nbytes}
    samples, best_spec = outputs.samples, None
    if search:
        peak, samples = max(peak, search.peak_device_bytes), samples + search.samples
        best_spec = spec.model_dump(mode="json")
    return Outcome(
        artifacts, metrics, timings, peak, samples, warnings, exported, best_spec, omitted
    )


def _load(job: Job) -> tuple[TrainingSpec, Inputs]:
    dataset = load_dataset(job.dataset)
    features = load_dataset(job.features) if job.features else None
    source = None
    if task_of(job.spec.model).queries_its_source and (job.dataset / "manifest.json").exists():
        trained_on = load_dataset(job.trained_on) if job.trained_on else None
        source = results_in_folder(job.dataset, trained_on)
    spec = resolve(job.spec, Inputs(dataset, features=features, source=source).counts)
    named = {name: load_dataset(folder) for name, folder in job.evaluation.items()}
    warm_start = None
    if job.init_from:
        ids = joined_ids(dataset.ids, features.ids) if features else dataset.ids
        warm_start = WarmStart(job.init_from, spec, ids)
    return spec, Inputs(dataset, named, warm_start, spec.tune is not None, features, source)


def _evaluate(evaluations: Mapping[str, Evaluation], warn: Warn) -> dict[str, float]:
    metrics = {}
    for name, evaluation in evaluations.items():
        try:
            metrics.update(evaluation(warn))
        except Exception as error:  # whatever went wrong, the vectors are worth keeping
            log.warning("evaluate.%s failed", name, exc_info=True)
            warn(f"`evaluate.{name}` failed: {error}. The vectors are unaffected.")
    return metrics
