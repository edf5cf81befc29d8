"""Turning a scheduler's decisions into leases, in one transaction."""

from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpu_core.job.machine import Demand, Machine
from gpu_core.job.spec import JobSpec
from jobstore.access import allowance_for
from jobstore.admission.decisions import Decision, Evict, Refuse, Start, Wait
from jobstore.admission.ledger import live_workers
from jobstore.admission.scheduler import Scheduler
from jobstore.database.connection import now
from jobstore.database.tables import DatasetRow, JobRow, LeaseRow, WorkerRow, find_work
from jobstore.storage.base import Allowance
from jobstore.store import Store
from jobstore.work import events, leases


@dataclass(frozen=True)
class StoredInput:
    """The storage folder of a dataset, or of an earlier job's artifacts."""

    folder: str
    is_job: bool = False
    links: str | None = None
    """The folder of the dataset whose links that job was trained on."""


@dataclass(frozen=True)
class Claim:
    start: Start
    lease: LeaseRow
    inputs: dict[str, StoredInput]
    """A job's stored inputs, by their names in `Inputs`."""

    allowance: Allowance = field(default_factory=Allowance)
    """What a dataset may take once it is parsed."""

    base: DatasetRow | None = None
    """The dataset that an upload is appended to."""


def claim_work(store: Store, scheduler: Scheduler, worker_id: str) -> list[Claim]:
    # Most passes find nothing to do, and need not queue for the lock to learn that.
    with store.database.read() as session:
        if not (_decide(session, scheduler, worker_id) or _untaken(session, worker_id)):
            return []
    claims, called, lease_seconds = [], 0, store.settings.lease_seconds
    with store.database.write() as session:
        for decision in _decide(session, scheduler, worker_id):
            match decision:
                case Start():
                    own = _start(session, decision, worker_id, lease_seconds)
                    claims += [_claim(session, decision, own)] if own else []
                    called += len(decision.team)
                case Wait(work, reason, plan):
                    work.waiting_for = reason
                    if plan and isinstance(work, JobRow):
                        work.plan = plan.model_dump()
                case Refuse(work, error):
                    leases.refuse(session, work, error)
                case Evict(standby):
                    standby.exiting = True
        for lease in _untaken(session, worker_id):
            claims.append(_take(session, lease, lease_seconds))
    for _ in range(called):
        store.broker.wake_worker()
    return claims


def _decide(session: Session, scheduler: Scheduler, worker_id: str) -> list[Decision]:
    workers = live_workers(session)
    is_registered = any(worker.id == worker_id for worker in workers)
    return scheduler.decide(session, workers, worker_id) if is_registered else []


def _untaken(session: Session, worker_id: str) -> list[LeaseRow]:
    own = select(LeaseRow).filter_by(worker_id=worker_id, taken=False)
    return list(session.scalars(own.where(LeaseRow.worker_id.in_(select(WorkerRow.id)))))


def _start(session: Session, start: Start, worker_id: str, lease_seconds: float) -> LeaseRow | None:
    """Write the attempt's leases. Returns this worker's, unless it is for a team to take them."""
    work, time = start.work, now(session)
    work.attempt += 1
    work.waiting_for = None
    parts = {id_: ([it.device], it.demand) for id_, it in start.team.items()}
    written = [
        LeaseRow(
            work_id=work.id,
            member=member,
            attempt=work.attempt,
            worker_id=id_,
            devices=[device.name for device in devices],
            reserved=dict(demand),
            priority=start.priority,
            submitted_at=work.created_at,
            taken=not start.team,
            started_at=time,
            expires_at=time + lease_seconds,
        )
        for member, (id_, (devices, demand)) in enumerate(
            (parts or {worker_id: (list(start.devices), start.demand)}).items()
        )
    ]
    session.add_all(written)
    if start.standby:
        session.delete(start.standby)
    if isinstance(work, JobRow):
        assert start.plan is not None
        work.status, work.stage = "running", "load"
        work.plan = start.plan.model_dump()
        work.device = ",".join(name for lease in written for name in lease.devices)
        work.started_at = work.started_at or time
        work.queue_seconds += time - work.queued_at
        events.record(session, work, "status")
    return None if start.team else written[0]


def _take(session: Session, lease: LeaseRow, lease_seconds: float) -> Claim:
    """This worker's part in a job on several."""
    lease.taken, lease.expires_at = True, now(session) + lease_seconds
    machine = Machine.model_validate(session.get_one(WorkerRow, lease.worker_id).machine)
    devices = [device for device in machine.devices if device.name in lease.devices]
    job = session.get_one(JobRow, lease.work_id)
    return _claim(session, Start(job, lease.priority, Demand(lease.reserved), devices), lease)


def _claim(session: Session, start: Start, lease: LeaseRow) -> Claim:
    if isinstance(work := start.work, DatasetRow):
        base = session.get_one(DatasetRow, work.base) if work.base else None
        return Claim(start, lease, {}, allowance_for(session, work), base)
    spec = JobSpec.model_validate(work.spec)
    named = {"dataset": spec.dataset, **spec.inputs()}
    return Claim(start, lease, {name: _stored(session, id_) for name, id_ in named.items()})


def _stored(session: Session, work_id: str) -> StoredInput:
    source = find_work(session, work_id)
    assert source is not None, "an input is kept until the jobs that use it have finished"
    if not isinstance(source, JobRow):
        return StoredInput(str(source.result_folder))
    # Even a deleted dataset is kept for as long as a job that was trained on its links.
    links = (
        session.get(DatasetRow, source.spec["dataset"]) if (source.counts or {})["edges"] else None
    )
    return StoredInput(str(source.result_folder), True, links.result_folder if links else None)
