"""The service's answers. Fields that are not named here are kept too, as extra attributes."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class Resource(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)


class Failure(Resource):
    code: str
    detail: str


class Work(Resource):
    """Something that a worker does."""

    id: str
    name: str | None
    status: str
    waiting_for: str | None
    warnings: list[str]
    error: Failure | None
    created_at: datetime

    @property
    def finished(self) -> bool:
        return self.status not in ("parsing", "queued", "running")


class ParseProgress(Resource):
    stage: str
    fraction: float


class Dataset(Work):
    kind: str
    progress: ParseProgress | None = None
    num_nodes: int | None
    num_edges: int | None
    num_relations: int | None
    num_users: int | None = None
    num_items: int | None = None
    num_features: int | None
    directed: bool | None
    weighted: bool | None
    total_weight: float | None
    read_as: dict[str, Any] | None
    base: str | None = None
    sha256: str | None = None


class Progress(Resource):
    fraction: float
    samples_per_second: float | None
    loss: float | None
    eta_seconds: float | None
    trials: int | None = None
    best_score: float | None = None


class Plan(Resource):
    partitions: int
    device_bytes: int
    overhead_bytes: int
    host_bytes: int
    buffers: dict[str, int]
    fits: bool


class Job(Work):
    stage: str | None
    progress: Progress
    spec: dict[str, Any]
    best_spec: dict[str, Any] | None = None
    device: str | None
    plan: Plan | None
    timings: dict[str, float]
    metrics: dict[str, float | None]


class Estimate(Plan):
    device: str
    refusal: Failure | None
    spec: dict[str, Any]


class Artifact(Resource):
    name: str
    size: int
    sha256: str


class Event(Resource):
    id: str | None
    event: str
    data: Any
