"""Datasets, jobs and estimates as users see them, over HTTP, in the client and in process."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from gpu_core.data.readers.options import Kind
from gpu_core.engine.observer import Stage
from gpu_core.job.plan import LONG_MINUTES, long_run_warning
from gpu_core.job.spec import JobSpec, TrainingSpec
from gpu_core.planning.plan import Plan
from gpu_core.spec.counts import Counts, ParseStage
from gpu_core.spec.requirements import Verdict
from gpu_core.spec.spec import DeviceKind

DatasetStatus = Literal["parsing", "ready", "failed"]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Failure(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)

    code: str
    """A stable name of the error, for programs."""

    detail: str
    """The cause and the remedy, for people."""


class ParseProgress(BaseModel, use_attribute_docstrings=True):
    stage: ParseStage
    fraction: float
    """The share of that stage that is done."""


class Dataset(BaseModel, use_attribute_docstrings=True):
    id: str
    name: str
    kind: Kind
    status: DatasetStatus
    waiting_for: str | None
    progress: ParseProgress | None = None
    """How far parsing has come, once it has taken half a second."""

    num_nodes: int | None
    num_edges: int | None
    num_relations: int | None
    num_users: int | None = None
    num_items: int | None = None
    """The items of a dataset of kind `interactions`. `num_nodes` adds its users to them."""

    num_events: int | None = None
    """The rows of interactions that have times. Their `num_edges` are the distinct pairs."""

    first_time: float | None = None
    last_time: float | None = None
    """Of the events, in seconds since 1970. Datasets from 0.2.0 have neither."""

    num_features: int | None
    """The numbers in each vector, for the kind `vectors`."""

    directed: bool | None
    weighted: bool | None = None
    """The file has weights."""

    total_weight: float | None = None
    read_as: dict[str, Any] | None = None
    """The format, delimiter, header and columns, as they were understood."""

    headings: list[str] = []
    """What a table's first 200 columns are called. A column without a heading has empty text."""

    options: dict[str, Any] = {}
    """The read options that the upload gave, or took over from its base."""

    tables: list[dict[str, str]] = []
    """After an append: the types and the relation that each distinct table was given."""

    warnings: list[str]
    error: Failure | None
    base: str | None = None
    """The dataset that the upload was appended to."""

    sha256: str | None = None
    """The upload's SHA-256. Datasets from 0.1.0 have none."""

    upload_bytes: int
    stored_bytes: int
    created_at: datetime

    @property
    def finished(self) -> bool:
        return self.status != "parsing"

    @classmethod
    def of(cls, fields: dict[str, Any], counts: dict[str, Any]) -> Self:
        """`counts` are a dump of the dataset's `Counts`, or empty until it has been parsed."""
        counted = ("nodes", "edges", "relations", "features")
        numbers = {f"num_{name}": counts.get(name) for name in counted}
        if users := counts.get("users"):
            items = counts["nodes"]
            numbers |= {"num_users": users, "num_items": items, "num_nodes": users + items}
        numbers["num_events"] = counts.get("events") or None
        copied = {name: counts.get(name) for name in ("directed", "first_time", "last_time")}
        return cls.model_validate(fields | numbers | copied)


class Progress(BaseModel, use_attribute_docstrings=True):
    fraction: float = 0
    samples_per_second: float | None = None
    loss: float | None = None
    eta_seconds: float | None = None
    trials: int | None = None
    """The trials of a `tune` search that have ended."""

    best_score: float | None = None
    """The best validation score of a `tune` search so far."""

    @property
    def is_long(self) -> bool:
        """Whether the whole run is long. The answer does not change as its end comes near."""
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
    """The spec with every default resolved, so that it can be submitted again.

    With `tune`, only that section is resolved.
    """

    best_spec: dict[str, Any] | None = None
    """The spec that won a `tune` search and made the artifacts. It can be submitted again."""

    device: str | None
    plan: Plan | None
    peak_device_bytes: int | None = None
    timings: dict[str, float]
    """Seconds of `queue`, and of the last attempt's `load`, `train`, `evaluate` and `export`."""

    metrics: dict[str, float | None] = {}
    requirements: list[Verdict] = []
    """Whether each of the spec's `require` has held."""

    lists: str | None = None
    """The `topk` job whose file is among this job's artifacts."""

    part_of: str | None = None
    """The job that this one makes lists or a comparison for, and is deleted with."""

    idempotency_key: str | None = None
    warnings: list[str]
    error: Failure | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")

    def with_advice(self) -> Self:
        """The job, with a warning that says what would be quicker if it is going to take long."""
        if not (self.status == "running" and self.plan and self.progress.is_long):
            return self
        spec, on_cpu = JobSpec.model_validate(self.spec), "cuda" not in str(self.device)
        advice = long_run_warning(spec, self.plan, on_cpu)
        return self.model_copy(update={"warnings": [*self.warnings, advice]})


class Alias(BaseModel, use_attribute_docstrings=True):
    name: str
    job: str
    """The id of the job that `@name` stands for."""

    history: list[str]
    """That job, and then those before it that a rollback can reach."""

    promoted_at: datetime
    """When `job` was promoted."""


class EstimateRequest(TrainingSpec):
    dataset: str | None = None
    counts: Counts | None = None
    """The size of a graph that has not been uploaded, in place of `dataset`."""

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

    warnings: list[str]
    """What makes the plan impractical although it fits, such as very many partitions."""

    spec: dict[str, Any]


class Artifact(BaseModel):
    name: str
    size: int
    sha256: str


class Event(BaseModel):
    id: str | None
    event: str
    data: Any
