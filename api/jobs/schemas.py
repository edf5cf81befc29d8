from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, model_validator

from api.problems import Failure
from gpu_core.engine.observer import Stage
from gpu_core.job.quicker import LONG_MINUTES, long_run_warning
from gpu_core.job.spec import JobSpec, TrainingSpec
from gpu_core.planning.plan import Plan
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import DeviceKind
from jobstore.database.tables import JobRow

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Progress(BaseModel, use_attribute_docstrings=True):
    fraction: float = 0
    samples_per_second: float | None = None
    loss: float | None = None
    eta_seconds: float | None = None
    trials: int | None = None
    """With `tune`: the trials that have ended."""

    best_score: float | None = None
    """With `tune`: the best validation score so far."""

    @property
    def is_long(self) -> bool:
        """Of the whole run, so that the answer does not change as its end comes near."""
        return (self.eta_seconds or 0) > 60 * LONG_MINUTES * (1 - self.fraction)


class Job(BaseModel, use_attribute_docstrings=True):
    id: str
    name: str | None
    status: JobStatus
    stage: Stage | None
    waiting_for: str | None
    """Why it is still queued."""

    progress: Progress
    attempt: int
    spec: dict[str, Any]
    """With every default resolved, so that it can be submitted again.

    With `tune`, only that section is resolved.
    """

    best_spec: dict[str, Any] | None = None
    """With `tune`: the spec that won, and that the artifacts are of. It can be submitted again."""

    device: str | None
    plan: Plan | None
    peak_device_bytes: int | None = None
    timings: dict[str, float]
    """Seconds of `queue`, and of the last attempt's `load`, `train`, `evaluate` and `export`."""

    metrics: dict[str, float | None] = {}
    warnings: list[str]
    error: Failure | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, row: JobRow) -> Self:
        outcome = row.outcome or {}
        queue = {"queue": row.queue_seconds} if row.attempt else {}
        derived = {"progress": row.progress or {}, "timings": queue | outcome.get("timings", {})}
        job = cls.model_validate(row.columns() | outcome | derived)
        if job.status == "running" and job.plan and job.progress.is_long:
            spec, on_cpu = JobSpec.model_validate(job.spec), "cuda" not in str(job.device)
            job.warnings.append(long_run_warning(spec, job.plan, on_cpu))
        return job


class EstimateRequest(TrainingSpec):
    dataset: str | None = None
    counts: Counts | None = None
    """In place of `dataset`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.dataset is None) == (self.counts is None):
            raise ValueError("Give either `dataset` or `counts`")
        return self


class Estimate(Plan):
    device: DeviceKind
    capacity_bytes: int | None
    """What the device offers, if a worker has one."""

    refusal: Failure | None
    """What submitting this job would answer now, if it would be turned down."""

    spec: dict[str, Any]
