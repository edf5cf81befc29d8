"""Accepting a job: once this commits, the job ends exactly once, whatever dies."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpu_core.catalog import task_of
from gpu_core.job.sizing import Sizing, best_fit
from gpu_core.job.spec import JobSpec
from gpu_core.results.made_file import LISTS
from gpu_core.spec.errors import SpecError
from gpu_core.spec.requirements import Requirement, Verdict
from jobstore.access import Owner
from jobstore.admission.ledger import NO_WORKER, live_machines
from jobstore.database.connection import now
from jobstore.database.tables import DatasetRow, InputRow, JobRow
from jobstore.errors import IdempotencyKeyReusedError, NotFoundError, describe_planning_failure
from jobstore.store import Store
from jobstore.work import events, jobs, requirements
from jobstore.work.inputs import check_written, counts_of, find_inputs, with_inherited, with_job_ids
from jobstore.work.stored_names import check_stored_names

log = logging.getLogger(__name__)

_RESOLVED = ("dim", "epochs", "params", "optimizer", "tune")
"""The parts of a spec in which what a request leaves out is filled in."""

_USABLE = ("queued", "running", "succeeded")


def submit(
    store: Store,
    owner: Owner,
    spec: JobSpec,
    idempotency_key: str | None = None,
    for_alias: str | None = None,
    attach: bool = False,
) -> JobRow:
    """Queue a job, and one more for each earlier job that its requirements compare it with.

    With `attach`, a `topk` job becomes a part of the job that it lists.
    """
    job = _new_job(owner, spec, idempotency_key=idempotency_key, for_alias=for_alias)
    with store.database.read() as session:
        earlier = _replay(session, job, spec)
        if earlier and (earlier.spec.get("require") or []) == (spec.require or []):
            return earlier
        pinned = spec if earlier else with_job_ids(session, owner, spec)
        job.spec = pinned.model_dump(mode="json")
        verdicts, comparisons = _plan_requirements(session, earlier or job, spec.require or [])
    if attach:
        job.part_of = _job_to_attach_to(pinned)
    if not earlier:
        _plan(store, job, pinned)
    for comparison in comparisons:
        with _blaming_require():
            _plan(store, comparison, JobSpec.model_validate(comparison.spec))
    with store.database.write() as session:
        if stored := _replay(session, job, spec):  # a repeat may bring other requirements
            job, added = stored, comparisons
            if not earlier:
                return job
            job.spec = job.spec | {"require": spec.require}
        elif earlier:
            raise NotFoundError(f"{earlier.id}, which had this key, has just been deleted.")
        else:
            added = [job, *comparisons]
        _enqueue(session, owner, added)
        job.requirements = [verdict.model_dump() for verdict in verdicts]
        requirements.settle(session, job)
    store.broker.wake_worker()
    log.info("job accepted", extra={"job": job.id, "dataset": pinned.dataset})
    return job


def _new_job(owner: Owner, spec: JobSpec, **columns: str | None) -> JobRow:
    return JobRow(
        id=JobRow.new_id(),
        owner=owner.name,
        name=spec.name,
        status="queued",
        spec=spec.model_dump(mode="json"),
        priority=spec.priority,
        request_hash=_hash(spec),
        **columns,
    )


def _job_to_attach_to(spec: JobSpec) -> str:
    if not (task_of(spec.model).queries_its_source and spec.dataset.startswith(JobRow.id_prefix)):
        raise SpecError("attach", "Only a `topk` job can be attached, to the job that it lists.")
    if spec.require or (spec.outputs is not None and LISTS not in spec.outputs):
        raise SpecError("attach", "Attached lists take no `require` or `outputs`. Leave them out.")
    return spec.dataset


def _plan_requirements(
    session: Session, job: JobRow, texts: Sequence[str]
) -> tuple[list[Verdict], list[JobRow]]:
    """The job's open verdicts, and the jobs that have yet to be queued to decide them."""
    owner, verdicts, comparisons = Owner(job.owner), [], []
    measuring = {
        each["compared_with"]: row.id
        for each in job.requirements or ()
        if (row := session.get(JobRow, each["measured_by"] or "")) and row.status in _USABLE
    }
    for text in texts:
        verdicts.append(verdict := Verdict(requirement=text))
        if not (reference := Requirement.parse(text).job):
            continue
        try:
            earlier = jobs.get(session, owner, reference)
        except NotFoundError as error:
            if job.for_alias and reference == f"@{job.for_alias}":
                continue  # this job is to be the alias's first
            raise SpecError("require", str(error)) from None
        if earlier.id not in measuring:
            spec = requirements.comparison_spec(job, earlier)
            comparisons.append(_new_job(owner, spec, part_of=job.id))
            measuring[earlier.id] = comparisons[-1].id
        verdict.compared_with, verdict.measured_by = earlier.id, measuring[earlier.id]
    return verdicts, comparisons


@contextmanager
def _blaming_require() -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        cause = f"The job to compare with cannot be scored on this data. {error.field}: {error}"
        raise SpecError("require", cause) from None


def _plan(store: Store, job: JobRow, spec: JobSpec) -> None:
    """Check and size a job outside the lock, since reading files and fitting can take a while."""
    with store.database.read() as session:
        sizing = _resolve(session, job, spec)
        inputs = find_inputs(session, Owner(job.owner), spec)
        machines = live_machines(session)
    check_stored_names(store.storage, spec, inputs)
    if sizing:
        fit = best_fit(sizing, machines)
        job.plan = fit.plan.model_dump() if machines else None
        job.waiting_for = "its turn in the queue" if machines else NO_WORKER


def _enqueue(session: Session, owner: Owner, added: Sequence[JobRow]) -> None:
    """A job and its comparisons take one place of a key's queue, so that any key can compare."""
    if added:
        owner.check_queue_room(session)
        owner.allowance(session).check(1)
    for job in added:
        spec = JobSpec.model_validate(job.spec)
        inputs = find_inputs(session, owner, spec)  # under the lock, none can be deleted meanwhile
        if job.counts is None:
            _resolve(session, job, spec)
        job.created_at = job.queued_at = now(session)
        session.add(job)
        session.flush()
        session.add_all(
            InputRow(job_id=job.id, field=field, source_id=source.id)
            for field, source in inputs.items()
        )
        events.record(session, job, "status")


def release_waiting_jobs(session: Session, dataset: DatasetRow) -> None:
    """Finish checking the jobs that were submitted while `dataset` was being parsed."""
    waiting = select(JobRow).filter_by(status="queued").where(JobRow.counts.is_(None))
    users = select(InputRow.job_id).filter_by(source_id=dataset.id)
    for job in session.scalars(waiting.where(JobRow.id.in_(users))).all():
        spec = JobSpec.model_validate(job.spec)
        try:
            _resolve(session, job, spec)
        except Exception as error:
            jobs.finish(session, job, "failed", describe_planning_failure(error, job.id))


def _resolve(session: Session, job: JobRow, spec: JobSpec) -> Sizing | None:
    owner = Owner(job.owner)
    inputs = find_inputs(session, owner, spec)
    spec = with_inherited(session, owner, spec)
    if parsing := [dataset.id for dataset in inputs.values() if dataset.status == "parsing"]:
        job.waiting_for = f"dataset {parsing[0]}, which has not been parsed yet"
        return None
    sizing = Sizing(spec, counts_of(spec, inputs))
    check_written(sizing.spec, inputs)
    job.spec, job.counts = sizing.spec.model_dump(mode="json"), sizing.counts.model_dump()
    return sizing


def _replay(session: Session, job: JobRow, spec: JobSpec) -> JobRow | None:
    if job.idempotency_key is None:
        return None
    same_key = select(JobRow).filter_by(owner=job.owner, idempotency_key=job.idempotency_key)
    earlier = session.scalar(same_key)
    if earlier and not _repeats(_with_inputs_of(session, spec, earlier), earlier):
        raise IdempotencyKeyReusedError(
            f"This Idempotency-Key made job {earlier.id} from a different spec. Use a new key."
        )
    return earlier


def _with_inputs_of(session: Session, spec: JobSpec, earlier: JobRow) -> JobSpec:
    """The spec, taking a file that was uploaded again for the dataset of `earlier`."""
    own = Owner(earlier.owner).rows(DatasetRow)
    ids = {f"evaluate.{field}": id_ for field, id_ in spec.evaluate.datasets().items()}
    ids |= {"dataset": spec.dataset, **spec.feature_inputs()}
    for field, source_id in session.execute(
        select(InputRow.field, InputRow.source_id).filter_by(job_id=earlier.id)
    ):
        rows = own.where(DatasetRow.id.in_([source_id, ids.get(field)]))
        match [row.request_hash for row in session.scalars(rows)]:
            case [str(one), other] if one == other:
                ids[field] = source_id
    if isinstance(spec.features, list):
        features = [ids.pop(field) for field in spec.feature_inputs()]
        return spec.with_values({**ids, "features": features})
    return spec.with_values(ids)


def _repeats(spec: JobSpec, earlier: JobRow) -> bool:
    if earlier.request_hash:
        return earlier.request_hash == _hash(spec)
    # Only the resolved spec is left of that request, so this one must not contradict it.
    asked = spec.model_dump(exclude={"require"})
    stored = JobSpec.model_validate(earlier.spec).model_dump()
    return bool(spec.tune) == bool(stored["tune"]) and all(
        _agrees(value, stored[name]) if name in _RESOLVED else value == stored[name]
        for name, value in asked.items()
    )


def _agrees(asked: Any, stored: Any) -> bool:
    if isinstance(asked, dict) and isinstance(stored, dict):
        return all(_agrees(asked[name], stored[name]) for name in asked.keys() & stored.keys())
    return asked is None or asked == stored


def _hash(spec: JobSpec) -> str:
    """A hash of what differs from the defaults, which a release that adds a field keeps."""
    fields = spec.model_dump(mode="json", exclude_defaults=True, exclude={"require"})
    if spec.tune:  # a default that was written out is not searched
        fields["params"] = spec.params.model_dump(mode="json", exclude_unset=True)
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
