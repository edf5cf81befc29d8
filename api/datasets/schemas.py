from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from api.dependencies import Wait
from api.problems import Failure
from gpu_core.data.context import ParseStage
from gpu_core.data.readers.options import Kind, ReadOptions
from jobstore.database.tables import DatasetRow

DatasetStatus = Literal["parsing", "ready", "failed"]


class UploadQuery(ReadOptions):
    kind: Kind = "graph"
    name: str = Field("upload", min_length=1, max_length=255, examples=["edges.tsv"])
    """What you call the file. Its ending can tell the format."""

    base: str | None = Field(None, min_length=1, max_length=64)
    """A dataset to append to, which stays as it is. `kind` is then that dataset's."""

    wait: Wait = 0

    def read_options(self) -> ReadOptions:
        return ReadOptions.model_validate(self.model_dump(include=set(ReadOptions.model_fields)))


class ParseProgress(BaseModel, use_attribute_docstrings=True):
    stage: ParseStage
    fraction: float
    """Of that stage."""


class Dataset(BaseModel, use_attribute_docstrings=True):
    id: str
    name: str
    kind: Kind
    status: DatasetStatus
    waiting_for: str | None
    progress: ParseProgress | None = None
    """While it is being parsed, once that has taken half a second."""

    num_nodes: int | None
    num_edges: int | None
    num_relations: int | None
    num_users: int | None = None
    num_items: int | None = None
    """With `num_users`, for the kind `interactions`. `num_nodes` is their sum."""

    num_features: int | None
    """The numbers in each vector, for the kind `vectors`."""

    directed: bool | None
    weighted: bool | None = None
    """The file has weights."""

    total_weight: float | None = None
    read_as: dict[str, Any] | None = None
    """The format, delimiter, header and columns, as they were understood."""

    warnings: list[str]
    error: Failure | None
    base: str | None = None
    """The dataset that the upload was appended to."""

    sha256: str | None = None
    """Of the upload. Datasets from 0.1.0 have none."""

    upload_bytes: int
    stored_bytes: int
    created_at: datetime

    @classmethod
    def of(cls, row: DatasetRow) -> Self:
        counts = row.counts or {}
        counted = ("nodes", "edges", "relations", "features")
        numbers = {f"num_{name}": counts.get(name) for name in counted}
        if users := counts.get("users"):
            items = counts["nodes"]
            numbers |= {"num_users": users, "num_items": items, "num_nodes": users + items}
        derived = {**numbers, "directed": counts.get("directed"), **(row.reading or {})}
        return cls.model_validate(row.columns() | derived)
