"""What an attempt may write. Every write first proves that the attempt still has its lease."""

import logging
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, get_args

from sqlalchemy.orm import Session

from gpu_core.spec.errors import SpecError, describe
from jobstore.access import allowance_for
from jobstore.database.connection import now
from jobstore.database.tables import DatasetRow, JobRow, Json, LeaseRow, find_work, leases_of
from jobstore.errors import StorageQuotaError
from jobstore.settings import Settings
from jobstore.storage.layout import result_folder
from jobstore.work import cleanup, events, jobs, submission
from jobstore.work.datasets import appended_to, take_over

KEPT_CHECKPOINTS = 2  # the older one serves if the newer proves damaged
PARSE_CRASHES = 2  # the first may have been an outage of the storage
PARSE_OUTGROWTHS = 3  # each has four times the memory of the last

log = logging.getLogger(__name__)


How = Literal[
    "succeeded", "failed", "cancelled", "out_of_memory", "handed_back", "lost", "isolated"
]
"""Where a job's workers end differently, the first of these counts.

A worker is `isolated` if it lost touch with the others, so any other ending says more about why.
"""


@dataclass(frozen=True)
class Ending:
    how: How
    details: Json = field(default_factory=dict)
    """The result if it succeeded, and otherwise the error."""

    outgrown_bytes: int | None = None
    """The host memory that it had taken, if it was stopped for that."""

    crashed: bool = False
    """Its own process died or raised, while its worker went on."""

    @classmethod
    def lost(cls, cause: str) -> "Ending":
        return cls("lost", {"code": "crashed", "detail": cause})


def held(session: Session, work_id: str, attempt: int, member: int = 0) -> LeaseRow | None:
    """A lease is held until a sweep takes it: `expires_at` also passes when the clock jumps."""
    lease = session.get(LeaseRow, (work_id, member))
    return lease if lease and lease.attempt == attempt else None


def renew(session: Session, lease: LeaseRow, lease_seconds: float, run_seconds: float) -> None:
    """Extend a lease. The attempt measures `run_seconds`, so a clock's jump is not counted."""
    lease.started_at, lease.expires_at = now(session) - run_seconds, now(session) + lease_seconds


def record_checkpoint(session: Session, job: JobRow, folder: str, fraction: float) -> None:
    if all(folder != kept["folder"] for kept in job.checkpoints):
        if all(fraction > kept["fraction"] for kept in job.checkpoints):
            job.failures = 0
        newest = {"folder": folder, "fraction": fraction}
        job.checkpoints = [newest, *job.checkpoints][:KEPT_CHECKPOINTS]
        events.record(session, job, "checkpoint", fraction=fraction)


def end(session: Session, lease: LeaseRow, ending: Ending, settings: Settings) -> None:
    """Free the reservation. With an attempt's last one, finish the work or queue it again."""
    work = find_work(session, lease.work_id)
    assert work is not None, "work is never removed while it is leased"
    others = [other for other in leases_of(session, work.id) if other is not lease]
    session.delete(lease)
    if not others:
        _end_attempt(session, work, lease, _overall(lease, ending), settings)
    elif not (lease.member and ending.how == "succeeded"):  # the leader goes on to export
        for other in others:
            other.ending = asdict(_overall(lease, ending))


def _overall(lease: LeaseRow, own: Ending) -> Ending:
    """The attempt's ending, from this worker's and from those before it."""
    endings = [Ending(**lease.ending)] if lease.ending else []
    if not (endings and lease.member and own.how == "succeeded"):
        endings.append(own)
    return min(endings, key=lambda each: get_args(How).index(each.how))


def _end_attempt(
    session: Session, work: DatasetRow | JobRow, lease: LeaseRow, ending: Ending, settings: Settings
) -> None:
    ending = replace(ending, how="lost") if ending.how == "isolated" else ending
    ending = Ending("cancelled") if lease.cancelled else ending
    events.count(session, "attempts_ended", ending.how)
    log.info(
        "attempt ended: %s",
        ending.how,
        extra={**log_fields(lease), "cause": ending.details.get("detail")},
    )
    # A process that was cut off may still be writing, until it sees that its lease has run out.
    cleanup.schedule(session, work.id, delay=settings.lease_seconds)
    if ending.outgrown_bytes:
        work.outgrown_bytes = ending.outgrown_bytes
    elif ending.how == "out_of_memory" and isinstance(work, DatasetRow):
        work.outgrown_bytes = max(lease.reserved.values())  # an allocation was refused
    if ending.how in ("lost", "out_of_memory"):
        work.failures += 1
        if work.failures >= _most_attempts(work, ending, settings):
            detail = f"Gave up after {work.failures} attempts. The last: {ending.details['detail']}"
            if ending.how == "out_of_memory" and isinstance(work, DatasetRow):
                detail += " Upload its rows as CSV or Parquet, or append it part by part."
            ending = Ending("failed", {**ending.details, "detail": detail})
    if ending.how == "succeeded" and isinstance(work, DatasetRow):
        try:  # again, because the owner's other datasets may have been parsed meanwhile
            allowance_for(session, work).check_parsed(ending.details["stored_bytes"])
        except StorageQuotaError as error:
            ending = Ending("failed", describe(error))
    if ending.how == "succeeded":
        work.result_folder = result_folder(work.id, lease.attempt)
        work.warnings = ending.details["warnings"]
    work.queued_at = now(session)
    if isinstance(work, JobRow):
        work.run_seconds += min(now(session), lease.expires_at) - lease.started_at
        _end_training(session, work, ending)
    else:
        _end_parsing(session, work, ending)


def _most_attempts(work: DatasetRow | JobRow, ending: Ending, settings: Settings) -> int:
    """The same file does the same to a parser each time."""
    if isinstance(work, DatasetRow) and (ending.crashed or ending.how == "out_of_memory"):
        return min(settings.max_attempts, PARSE_CRASHES if ending.crashed else PARSE_OUTGROWTHS)
    return settings.max_attempts


def refuse(session: Session, work: DatasetRow | JobRow, error: Json) -> None:
    """Fail work that is waiting for an attempt."""
    if isinstance(work, JobRow):
        jobs.finish(session, work, "failed", error)
    else:
        work.waiting_for = None
        cleanup.schedule(session, work.id)
        _end_parsing(session, work, Ending("failed", error))


def log_fields(lease: LeaseRow) -> Json:
    noun = "job" if lease.work_id.startswith(JobRow.id_prefix) else "dataset"
    return {noun: lease.work_id, "attempt": lease.attempt, "worker": lease.worker_id}


def _end_training(session: Session, job: JobRow, ending: Ending) -> None:
    if ending.how == "succeeded":
        job.outcome = ending.details
        job.stored_bytes = sum(artifact["size"] for artifact in ending.details["artifacts"])
        events.count(session, "samples_trained", job.spec["model"], ending.details["samples"])
        jobs.finish(session, job, "succeeded")
    elif ending.how in ("failed", "cancelled"):
        jobs.finish(session, job, ending.how, ending.details or None)
    else:
        if ending.how == "out_of_memory" and job.plan and not ending.outgrown_bytes:
            job.offer_limit = job.plan["overhead_bytes"] + job.plan["device_bytes"] // 2
        job.status, job.waiting_for = "queued", "its next attempt"
        job.stage = job.progress = None
        events.record(
            session, job, "status", reason=ending.how, detail=ending.details.get("detail")
        )


def _end_parsing(session: Session, dataset: DatasetRow, ending: Ending) -> None:
    dataset.progress = None
    if ending.how == "succeeded":
        dataset.status, dataset.counts = "ready", ending.details["counts"]
        dataset.reading = ending.details["reading"]
        dataset.stored_bytes = ending.details["stored_bytes"]
    elif ending.how == "failed":
        dataset.status, dataset.error, dataset.stored_bytes = "failed", ending.details, 0
        dataset.idempotency_key = None  # it has made nothing, so a corrected file may use the key
    else:
        return
    dataset.finished_at = now(session)
    submission.release_waiting_jobs(session, dataset)
    for later in session.scalars(appended_to(dataset.id)).all():
        try:
            take_over(later, dataset)
        except SpecError as error:
            refuse(session, later, describe(error))
