from datetime import UTC, datetime

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import select

from api.dependencies import TheOwner, TheStore
from api.pages import Page, ThePager
from gpu_core.spec import DeviceKind
from jobstore.admission.ledger import reserved_by
from jobstore.admission.machine import Machine
from jobstore.tables import JobRow, LeaseRow, WorkerRow
from jobstore.workers import live_workers

router = APIRouter(prefix="/v1/workers", tags=["workers"])


class Memory(BaseModel, use_attribute_docstrings=True):
    capacity_bytes: int
    reserved_bytes: int
    """By all workers that share this memory."""


class Device(Memory):
    name: str
    kind: DeviceKind
    description: str
    running_jobs: int
    jobs: list[str]
    """Those of the running jobs that are yours."""


class Worker(BaseModel):
    id: str
    hostname: str
    started_at: datetime
    host: Memory
    devices: list[Device]


@router.get("")
def list_workers(store: TheStore, owner: TheOwner, pager: ThePager) -> Page[Worker]:
    with store.database.read() as session:
        leases = list(session.scalars(select(LeaseRow)))
        leased = owner.rows(JobRow).where(JobRow.id.in_([lease.work_id for lease in leases]))
        own = {job.id for job in session.scalars(leased)}
        return pager.of_items(
            [_describe(row, leases, own) for row in live_workers(session)], key="id"
        )


def _describe(worker: WorkerRow, leases: list[LeaseRow], own_jobs: set[str]) -> Worker:
    machine = Machine.model_validate(worker.machine)
    capacities, reserved = machine.capacities, reserved_by(leases)
    devices = []
    for device in machine.devices:
        running = [lease.work_id for lease in leases if device.slots in lease.reserved]
        devices.append(
            Device(
                name=device.name,
                kind=device.kind,
                description=device.description,
                capacity_bytes=capacities[device.pool],
                reserved_bytes=reserved[device.pool],
                running_jobs=len(running),
                jobs=[job for job in running if job in own_jobs],
            )
        )
    host = min(machine.host_pools, key=capacities.__getitem__)
    return Worker(
        id=worker.id,
        hostname=worker.hostname,
        started_at=datetime.fromtimestamp(worker.started_at, UTC),
        host=Memory(capacity_bytes=capacities[host], reserved_bytes=reserved[host]),
        devices=devices,
    )
