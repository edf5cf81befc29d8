"""The SQL tables. Times are seconds since 1970 on the database's clock."""

import secrets
import time
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Select,
    Text,
    select,
    true,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, aliased, mapped_column

from gpu_core.data.readers.options import NAMING_OPTIONS

Json = dict[str, Any]

FINISHED = ("succeeded", "failed", "cancelled")


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        int: BigInteger,
        float: Double,
        Json: JSON(none_as_null=True),
        list[Json]: JSON,
        list[str]: JSON,
    }


class Work(Base):
    """Something that a worker does in attempts: a dataset to parse or a job to train."""

    __abstract__ = True
    id_prefix: ClassVar[str]

    id: Mapped[str] = mapped_column(primary_key=True)
    owner: Mapped[str]
    name: Mapped[str | None]
    status: Mapped[str] = mapped_column(index=True)
    waiting_for: Mapped[str | None]
    attempt: Mapped[int] = mapped_column(default=0)
    failures: Mapped[int] = mapped_column(default=0)
    """Attempts lost since the work last got further. One that is handed back is not lost."""

    outgrown_bytes: Mapped[int | None]
    """Host memory that proved too little for an attempt. The next reserves more."""

    counts: Mapped[Json | None]
    result_folder: Mapped[str | None]
    """The storage key of what the successful attempt published."""

    stored_bytes: Mapped[int] = mapped_column(default=0)
    warnings: Mapped[list[str]] = mapped_column(default=list)
    error: Mapped[Json | None]
    for_alias: Mapped[str | None]
    """The alias that it was made for, or has left. That alias's `keep` deletes it in time."""

    created_at: Mapped[float]
    queued_at: Mapped[float]
    finished_at: Mapped[float | None] = mapped_column(index=True)

    @classmethod
    def new_id(cls) -> str:
        """Ids sort by age, so they serve as cursors."""
        return f"{cls.id_prefix}{time.time_ns() // 1000:013x}{secrets.token_hex(5)}"

    def columns(self) -> Json:
        return {column.name: getattr(self, column.name) for column in self.__table__.columns}


class DatasetRow(Work):
    __tablename__ = "datasets"
    __table_args__ = (
        Index(None, "owner", "id"),
        Index(None, "owner", "idempotency_key", unique=True),
    )
    id_prefix = "ds_"

    kind: Mapped[str]
    options: Mapped[Json]
    base: Mapped[str | None]
    """The dataset that the upload is appended to. It may have been deleted since."""

    idempotency_key: Mapped[str | None]
    sha256: Mapped[str | None]
    request_hash: Mapped[str | None]
    """A hash of the upload's bytes and of its options. 0.1.0 kept neither hash."""

    base_uploads: Mapped[Json | None]
    """For each upload in its line of bases, by `upload_key`, the id of the dataset that it made."""

    upload_bytes: Mapped[int]
    parse_bytes: Mapped[int]
    """The most memory that parsing can use. It reserves no more than its worker's budget."""

    progress: Mapped[Json | None]
    reading: Mapped[Json | None]
    deleted: Mapped[bool] = mapped_column(default=False, index=True)
    """Whether its owner deleted it. It is kept while the queries of a succeeded job need it."""

    @property
    def removes(self) -> bool:
        """Whether the upload lists what to take out of its base."""
        return bool(self.options.get("remove"))

    @property
    def upload_key(self) -> str:
        """Tells the bytes that are read. Two members of one archive are different bytes.

        So is one file as the table of two relations, or of two pairs of types.
        """
        names = [f"/{it}={self.options[it]}" for it in NAMING_OPTIONS if it in self.options]
        return f"{self.sha256}/{self.options.get('member', '')}{''.join(names)}"


class JobRow(Work):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "owner", "id"),
        Index(None, "owner", "idempotency_key", unique=True),
    )
    id_prefix = "job_"

    spec: Mapped[Json]
    priority: Mapped[int]
    idempotency_key: Mapped[str | None]
    request_hash: Mapped[str]
    """A hash of the submitted spec. It is empty for a job from before 0.3.0."""

    plan: Mapped[Json | None]
    """The memory plan, or None until a worker has been seen that could hold the job."""

    offer_limit: Mapped[int | None]
    """The most to plan for on each device, after an attempt ran out of memory."""

    device: Mapped[str | None]
    stage: Mapped[str | None]
    progress: Mapped[Json | None]
    checkpoints: Mapped[list[Json]] = mapped_column(default=list)
    """The `folder` and `fraction` of each, newest first."""

    queue_seconds: Mapped[float] = mapped_column(default=0)
    run_seconds: Mapped[float] = mapped_column(default=0)
    outcome: Mapped[Json | None]
    started_at: Mapped[float | None]
    requirements: Mapped[list[Json]] = mapped_column(default=list, server_default="[]")
    """A `Verdict` for each of the spec's `require`."""

    lists: Mapped[str | None]
    """The part whose `topk.parquet` is served among this job's artifacts."""

    part_of: Mapped[str | None] = mapped_column(index=True)
    """The job that this one makes lists or a comparison for, and is deleted with."""

    @property
    def metrics(self) -> dict[str, float | None]:
        return (self.outcome or {}).get("metrics", {})

    @property
    def trained_spec(self) -> Json:
        return (self.outcome or {}).get("best_spec") or self.spec

    @property
    def omitted(self) -> list[str]:
        """The artifacts that its `outputs` left out."""
        return (self.outcome or {}).get("omitted", [])


class InputRow(Base):
    __tablename__ = "inputs"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    field: Mapped[str] = mapped_column(primary_key=True)
    """Where the spec names it, such as `dataset` or `evaluate.labels`."""

    source_id: Mapped[str] = mapped_column(index=True)
    """A dataset or an earlier job. It may have been deleted since this job finished."""


class EventRow(Base):
    __tablename__ = "events"
    __table_args__ = (Index(None, "job_id", "id"),)

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    type: Mapped[str]
    data: Mapped[Json]


class PromotionRow(Base):
    """A job in an alias's history. The alias points at the promoted one with the highest id."""

    __tablename__ = "promotions"
    __table_args__ = (Index(None, "owner", "alias", "id"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    owner: Mapped[str]
    alias: Mapped[str]
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"), index=True)
    requested_at: Mapped[float]
    promoted_at: Mapped[float | None]
    """None while the API processes are still opening the job."""


class ApiProcessRow(Base):
    __tablename__ = "api_processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    open_jobs: Mapped[list[str]]
    """The aliases' jobs that it has opened, or has failed to open."""

    expires_at: Mapped[float]


class LeaseRow(Base):
    """A running attempt and what it has reserved. With `IdleRow`, these are the ledger.

    A job on several workers has one for each, and its attempt ends with the last of them.
    """

    __tablename__ = "leases"

    work_id: Mapped[str] = mapped_column(primary_key=True)
    member: Mapped[int] = mapped_column(primary_key=True, default=0, server_default="0")
    """The worker's rank in its team. The leader's is 0."""

    attempt: Mapped[int]
    worker_id: Mapped[str]
    devices: Mapped[list[str]]
    reserved: Mapped[Json]
    """The amount taken from each pool."""

    priority: Mapped[int]
    submitted_at: Mapped[float]
    allocated: Mapped[bool] = mapped_column(default=False)
    """The attempt has its buffers, so readings of free memory already leave them out."""

    taken: Mapped[bool] = mapped_column(default=True, server_default=true())
    """False until its worker has seen it, since one worker writes the leases of a whole team."""

    leader: Mapped[Json | None]
    """The `address` and `port` at which the team's leader listens."""

    ending: Mapped[Json | None]
    """How the attempt has ended on other workers. This one is then to stop too."""

    cancelled: Mapped[bool] = mapped_column(default=False)
    started_at: Mapped[float]
    expires_at: Mapped[float]


class IdleRow(Base):
    """A worker's process that holds memory and has no lease: a standby, or one that is exiting."""

    __tablename__ = "idle_processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    worker_id: Mapped[str]
    purpose: Mapped[str | None]
    """What a standby is for: `parse`, or a physical device."""

    reserved: Mapped[Json]
    exiting: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[float]

    @property
    def allocated(self) -> bool:
        """A standby may still be growing."""
        return self.exiting


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    hostname: Mapped[str]
    pid: Mapped[int]
    pid_namespace: Mapped[str]
    machine: Mapped[Json]
    usable: Mapped[Json | None]
    """For the workers that it can team up with: what other programs leave of each physical pool,
    and no slots once it is stopping.
    """

    started_at: Mapped[float]
    expires_at: Mapped[float]


class CleanupRow(Base):
    """A dataset or job whose folder may hold files that nothing refers to."""

    __tablename__ = "cleanups"

    work_id: Mapped[str] = mapped_column(primary_key=True)
    due_at: Mapped[float] = mapped_column(index=True)
    delay: Mapped[float] = mapped_column(server_default="0")
    """How far ahead `due_at` was set."""

    owner: Mapped[str | None]
    stored_bytes: Mapped[int] = mapped_column(server_default="0")
    """What an upload under way holds of its owner's quota."""


class KeyRow(Base):
    __tablename__ = "keys"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    sha256: Mapped[str] = mapped_column(unique=True)
    max_queued_jobs: Mapped[int | None]
    max_stored_bytes: Mapped[int | None]
    created_at: Mapped[float]
    revoked_at: Mapped[float | None]


class CounterRow(Base):
    """A total that outlives the jobs it counts."""

    __tablename__ = "counters"

    name: Mapped[str] = mapped_column(primary_key=True)
    label: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[float]


def unfinished_users(source_id: str | Mapped[str]) -> Select[str]:
    """The ids of the jobs that will still read a dataset or an earlier job."""
    user = aliased(JobRow)
    users = select(user.id).join(InputRow, InputRow.job_id == user.id)
    return users.where(InputRow.source_id == source_id, user.status.not_in(FINISHED))


def promotions_of(owner: str, alias: str) -> Select[PromotionRow]:
    """An alias's history, from its current job back."""
    rows = select(PromotionRow).filter_by(owner=owner, alias=alias)
    return rows.where(PromotionRow.promoted_at.is_not(None)).order_by(PromotionRow.id.desc())


def leases_of(session: Session, work_id: str) -> list[LeaseRow]:
    return list(session.scalars(select(LeaseRow).filter_by(work_id=work_id)))


def find_work(session: Session, work_id: str) -> DatasetRow | JobRow | None:
    if work_id.startswith(JobRow.id_prefix):
        return session.get(JobRow, work_id)
    return session.get(DatasetRow, work_id)
