"""`fit`: the one way from a spec and its inputs to a model.

It loads, fits a graph's link ranker, trains and evaluates. With `tune` a search comes first, and
with `holdout` or `after` a second run finishes on all rows. On several workers the leader does all
that, and the others `follow`: they join each run of the solver that it calls them to.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from gpu_core import __version__
from gpu_core.catalog import task_of
from gpu_core.data.datasets import Dataset, Graph, is_pruned
from gpu_core.devices.cpu.products import release_blas
from gpu_core.engine.observer import Observer, Stage
from gpu_core.engine.team.team import HandedOver
from gpu_core.engine.training import check_finite
from gpu_core.job.allocation import Allocation, open_runner, precompile
from gpu_core.job.inputs import Inputs, task_data
from gpu_core.job.local import allocate
from gpu_core.job.plan import resolve, warnings_of
from gpu_core.job.probe import fit_ranker
from gpu_core.job.refit import Measured, Refit
from gpu_core.job.spec import TrainingSpec
from gpu_core.job.splits import Splits
from gpu_core.results.artifacts import Artifact, Saving, Writer
from gpu_core.results.files import MemoryFiles, writer_of
from gpu_core.results.links import Linked, link_files, omitted_files
from gpu_core.results.model import INHERITED_LINKS, Model
from gpu_core.results.warm_start import WarmStart
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import Warn
from gpu_core.tasks.runner import Outputs, TaskData
from gpu_core.tasks.task import LINK_RANKER

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """How a job went."""

    spec: TrainingSpec
    """The spec with its defaults written out. With `tune`, only that section's are."""

    allocation: Allocation
    metrics: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)
    """Seconds of `load`, `train`, `evaluate` and, once the model has been saved, `export`."""

    peak_device_bytes: int = 0
    samples: int = 0
    """Positive samples trained by this attempt."""

    artifacts: list[Artifact] = field(default_factory=list)
    """The artifacts that were saved last."""


class FittedModel(Model):
    outcome: Outcome

    def save(self, folder: Path | Saving) -> list[Artifact]:
        started = time.perf_counter()
        self.outcome.artifacts = super().save(folder)
        self.outcome.timings["export"] = time.perf_counter() - started
        return self.outcome.artifacts


@dataclass(frozen=True)
class Attempt:
    """What a job that must survive its process needs. Without it, nothing is written."""

    scratch: Path | None = None
    checkpoints: Path | None = None
    """Where to write checkpoints, each in a folder of its own."""

    resume_from: Sequence[Path] = ()
    """Checkpoints of earlier attempts, newest first. The first undamaged one is used."""

    keep: ExitStack | None = None
    """A stack that keeps the devices open after a success, since unpinning takes time."""

    saving: Saving | None = None
    """Where the model is going to be saved. Its vectors go there while they are evaluated."""


def fit(
    spec: TrainingSpec,
    inputs: Inputs,
    device: str | Allocation | None = None,
    observer: Observer | None = None,
    attempt: Attempt | None = None,
) -> FittedModel:
    """`device` is a name such as `cuda:0`, or a worker's allocation. Left out, `resources` choose.

    Raises a GraphkilnError, or Suspended once it has written the checkpoint it was asked for.
    """
    spec = inputs.named_in(spec)
    counts = inputs.counts(spec.model)
    if not isinstance(device, Allocation):
        spec = inputs.inherited_by(spec)
        device = allocate(spec, counts, device)
    outcome = Outcome(resolve(spec, counts), device)
    try:
        return _Job(outcome, counts, observer or Observer(), attempt or Attempt()).run(inputs)
    finally:
        release_blas()


def follow(
    spec: TrainingSpec, inputs: Inputs, allocation: Allocation, observer: Observer, attempt: Attempt
) -> None:
    """Train a share of the job for which the leader of `allocation.team` has called `fit`."""
    spec = inputs.named_in(spec)
    counts = inputs.counts(spec.model)
    _Job(Outcome(resolve(spec, counts), allocation), counts, observer, attempt).follow(inputs)


class _Call(BaseModel):
    """What the leader tells the other workers before each run."""

    spec: dict[str, Any]
    on_all_rows: bool
    continues: bool
    """The run starts from the vectors of the one before it."""

    checkpoints: list[int]
    """The places in `resume_from` of those that are for this run."""


class _Job:
    def __init__(
        self, outcome: Outcome, counts: Counts, observer: Observer, attempt: Attempt
    ) -> None:
        self._outcome, self._counts, self._attempt = outcome, counts, attempt
        self._spec, self._allocation, self._observer = outcome.spec, outcome.allocation, observer
        self._metrics: dict[str, float] = {}
        self._files: dict[str, Writer | np.ndarray] = {}
        self._ranker: dict[str, Writer] = {}
        """The link ranker's file, for each run after the trials."""

        self._manifest: dict[str, Any] = {"unseen": None}
        self._team = outcome.allocation.team

    def run(self, inputs: Inputs) -> FittedModel:
        observer, resume_from, spec = self._observer, self._attempt.resume_from, self._spec
        observer.planned(self._outcome)
        observer.stage("load")
        with self._timed("load"):
            data, splits = self._load(inputs)
            if spec.tune:
                from gpu_core.job.tune.search import Search  # Optuna is slow to import

                folders = (self._attempt.checkpoints, resume_from)
                search = Search(spec, self._counts, data, splits, observer, *folders)
            else:
                self._precompile(spec, data)
        observer.stage("train")
        if spec.tune:
            with self._timed("train"):
                spec = search.run(self._allocation, self._run, self._warn)
                self._precompile(spec, data)
            observer, resume_from = search, search.resume_from
            self._metrics |= search.metrics
            self._files |= search.files
        self._fit_ranker(spec, inputs, data)
        measured = Measured()
        if spec.refits and "holdout" in data.splits:
            observer = refit = Refit(spec, observer, resume_from)
            data = self._measure_holdout(refit, spec, data)
            measured, resume_from = refit.measured or measured, refit.checkpoints_to_resume()
        last = refit.spec if data.first_run else spec
        with ExitStack() as devices:
            outputs = self._run(devices, last, data, observer, resume_from, self._warn)
            self._team.broadcast()  # no call follows, so the other workers may go
            self._team.close()
            self._metrics |= self._team.metrics
            self._observer.stage("evaluate")
            files = cast(MemoryFiles, outputs.model.files)
            files.add(link_files(data.whole or data.dataset))
            if saving := self._attempt.saving:
                omitted = self._omitted(writers := files.writers())
                saving.begin({name: writers[name] for name in writers.keys() - omitted})
            self._evaluate(outputs, outputs.evaluations, measured)
            if self._attempt.keep is not None:
                self._attempt.keep.push(devices.pop_all())
        return self._model(spec, outputs.model, data.whole or data.dataset, measured)

    def follow(self, inputs: Inputs) -> None:
        data, _ = self._load(inputs)
        self._precompile(self._spec, data)
        self._observer.stage("train")
        while content := self._team.broadcast():
            call = _Call.model_validate_json(content)
            if call.on_all_rows and data.whole:
                data = _on_all_rows(data, call.continues, None)
            spec = type(self._spec).model_validate(call.spec)
            resume_from = [self._attempt.resume_from[place] for place in call.checkpoints]
            with ExitStack() as devices, suppress(HandedOver):
                self._run(devices, spec, data, self._observer, resume_from, self._warn)
            self._allocation.make_room()
        self._team.close()

    @contextmanager
    def _timed(self, stage: Stage) -> Iterator[None]:
        """Add to a stage's seconds. All that is timed within counts for this stage alone."""
        started, before = time.perf_counter(), dict(self._outcome.timings)
        yield
        seconds = before.get(stage, 0) + time.perf_counter() - started
        self._outcome.timings = before | {stage: seconds}

    def _warn(self, warning: str) -> None:
        if warning not in self._outcome.warnings:
            self._outcome.warnings.append(warning)

    def _load(self, inputs: Inputs) -> tuple[TaskData, Splits | None]:
        spec, warn = self._spec, self._warn
        for warning in warnings_of(self._allocation.plan, spec, self._counts):
            warn(warning)
        data = task_data(spec, inputs, self._metrics, warn)
        if not isinstance(data.dataset, Linked):
            return data, None
        splits = Splits(spec, data.dataset, inputs, warn)
        self._metrics |= splits.metrics
        self._manifest["unseen"] = splits.seen.unseen
        # Links that were removed on purpose are not passed on to later jobs.
        if not is_pruned(inputs.dataset) and (inherited := splits.seen.inherited):
            self._manifest["inherited_links"] = len(inherited)
            self._files[INHERITED_LINKS] = inherited.links
        whole = data.dataset if "holdout" in splits.by_name else None
        data = replace(data, dataset=splits.training, whole=whole, splits=splits.by_name)
        return data, splits

    def _precompile(self, spec: TrainingSpec, data: TaskData) -> None:
        if tiny := open_runner(spec, data).tiny_job():
            precompile(spec, tiny, self._allocation.plan.partitions, self._allocation.devices[0])

    def _fit_ranker(self, spec: TrainingSpec, inputs: Inputs, data: TaskData) -> None:
        self._outcome.timings.setdefault("train", 0)  # the stages stay in their order
        with self._timed("evaluate"):  # so that `train` stays the time of the vectors
            if writer := fit_ranker(spec, inputs, data, self._allocation, self._warn):
                self._ranker[LINK_RANKER] = writer

    def _run(
        self,
        devices: ExitStack,
        spec: TrainingSpec,
        data: TaskData,
        observer: Observer,
        resume_from: Sequence[Path],
        warn: Warn,
    ) -> Outputs:
        """One run of a resolved spec. Its outputs can be evaluated until `devices` is closed."""
        with self._timed("load"):
            if self._team.leads and self._team.size > 1:
                call = _Call(
                    spec=spec.model_dump(mode="json"),
                    on_all_rows=data.whole is None,
                    continues=data.first_run is not None,
                    checkpoints=[self._attempt.resume_from.index(each) for each in resume_from],
                )
                self._team.broadcast(call.model_dump_json().encode())
            opened = self._allocation.open(devices, spec, self._counts)
            runner = open_runner(spec, data)
        context = replace(
            opened,
            observer=observer,
            checkpoints=self._attempt.checkpoints,
            resume_from=resume_from,
            warn=warn,
            scratch=self._attempt.scratch,
        )
        self._manifest["device"] = context.devices[0].description
        with self._timed("train"):
            outputs = runner.run(context)
        cast(MemoryFiles, outputs.model.files).add(self._ranker)
        self._outcome.samples += outputs.samples
        peaks = [self._outcome.peak_device_bytes, *(each.peak_bytes for each in context.devices)]
        self._outcome.peak_device_bytes = max(peaks)
        with self._timed("evaluate"):
            check_finite(cast(MemoryFiles, outputs.model.files).tables, spec.config().optimizer)
        return outputs

    def _measure_holdout(self, refit: Refit, spec: TrainingSpec, data: TaskData) -> TaskData:
        """Train without the holdout and score it, unless that is done. Returns the refit's data."""
        first = None
        if refit.measured is None:
            measured = Measured()
            with ExitStack() as devices:
                resume_from, warn = refit.checkpoints_to_resume(), measured.warnings.append
                outputs = self._run(devices, spec, data, refit, resume_from, warn)
                self._evaluate(outputs, {"holdout"}, measured)
            refit.measured, first = measured, outputs.model if refit.continues else None
            del outputs
            self._allocation.make_room()
        with self._timed("train"):
            return _on_all_rows(data, refit.continues, first)

    def _evaluate(self, outputs: Outputs, names: Iterable[str], measured: Measured) -> None:
        warn = measured.warnings.append
        with self._timed("evaluate"):
            for name in names:
                try:
                    metrics = outputs.evaluations[name](warn)
                except Exception as error:  # whatever went wrong, the vectors are worth keeping
                    asked = self._spec.evaluate.field_of(name)
                    log.warning("evaluate.%s failed", asked, exc_info=True)
                    warn(f"`evaluate.{asked}` failed: {error}. The vectors are unaffected.")
                    continue
                for metric, value in metrics.items():
                    is_prefixed = name == "valid" and metric != "best_epoch"
                    measured.metrics[f"valid_{metric}" if is_prefixed else metric] = float(value)
        measured.reports = {**outputs.reports, **measured.reports}

    def _omitted(self, names: Iterable[str]) -> list[str]:
        outputs, optional = self._spec.outputs, task_of(self._spec.model).all_artifacts
        return [] if outputs is None else omitted_files(set(names) & set(optional), outputs)

    def _model(
        self, spec: TrainingSpec, trained: Model, dataset: Dataset, measured: Measured
    ) -> FittedModel:
        files = cast(MemoryFiles, trained.files)
        reports = {name: writer_of(content) for name, content in measured.reports.items()}
        files.add(self._files | reports)
        for warning in measured.warnings:
            self._warn(warning)
        manifest = trained.manifest | {"spec": spec.model_dump(mode="json"), **self._manifest}
        manifest["metrics"] = self._outcome.metrics = measured.metrics | self._metrics
        versions = {"graphkiln": __version__, "numpy": np.__version__, "pyarrow": pa.__version__}
        manifest["versions"] = versions
        if isinstance(dataset, Graph):
            manifest["graph"] = {"directed": dataset.directed, "edges": dataset.num_edges}
        if omitted := self._omitted(files.writers()):
            manifest["omitted"] = omitted
        links = dataset if isinstance(dataset, Linked) else None
        model = FittedModel(manifest, files, type(trained.scorer), links, self._attempt.scratch)
        model.outcome = self._outcome
        if spec.index:
            from gpu_core.job.index.fit import add_indexes  # FAISS is slow to import

            with self._timed("evaluate"):
                manifest["metrics"].update(add_indexes(model, self._warn))
        return model


def _on_all_rows(data: TaskData, continues: bool, first: Model | None) -> TaskData:
    """A refit's data. One that `continues` starts from `first`, if this worker has that model."""
    whole = cast(Dataset, data.whole)
    first_run = WarmStart(first, whole) if continues else None
    splits = {name: split for name, split in data.splits.items() if name != "holdout"}
    return replace(data, dataset=whole, whole=None, splits=splits, first_run=first_run)
