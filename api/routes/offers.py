"""The routes that say what the installation offers: its models and its workers."""

from datetime import UTC, datetime
from typing import Any, get_args

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import select

from api.dependencies import Page, TheOwner, ThePager, TheStore
from gpu_core.catalog import MODELS, task_of
from gpu_core.job.machine import Demand, Machine
from gpu_core.spec.spec import DeviceKind, Preset
from jobstore.admission.idle import memory_in_use
from jobstore.admission.ledger import live_workers
from jobstore.database.tables import JobRow, LeaseRow, WorkerRow

models_router = APIRouter(prefix="/v1/models", tags=["models"])

workers_router = APIRouter(prefix="/v1/workers", tags=["workers"])


class ModelInfo(BaseModel, use_attribute_docstrings=True):
    name: str
    summary: str
    dataset_kinds: list[str]
    params: dict[str, Any]
    """The JSON Schema of each of its `params`, by name."""

    presets: list[str]
    unused: list[str]
    """Fields and sections of a spec that it refuses or ignores."""


@models_router.get("")
def list_models(pager: ThePager) -> Page[ModelInfo]:
    items = [
        ModelInfo(
            name=name,
            summary=model.summary,
            dataset_kinds=list(task_of(name).dataset_kinds),
            params=model.params.model_json_schema()["properties"],
            presets=list(get_args(Preset)),
            unused=[
                *task_of(name).unused,
                *([] if task_of(name).trains_on_workers else ["resources.workers"]),
                *([] if task_of(name).takes_features else ["features"]),
                *([] if "interactions" in task_of(name).dataset_kinds else ["evaluate.after"]),
            ],
        )
        for name, model in MODELS.items()
    ]
    return pager.of_items(items, key="name")


class MemoryInfo(BaseModel, use_attribute_docstrings=True):
    capacity_bytes: int
    reserved_bytes: int
    """Memory reserved for running work, by all workers that share it."""

    standby_bytes: int
    """Memory of processes that wait for work. Any work that needs it gets it."""

    exiting_bytes: int
    """Memory of processes whose work has ended, for the moment that they take to exit."""


class DeviceInfo(MemoryInfo):
    name: str
    kind: DeviceKind
    description: str
    running_jobs: int
    jobs: list[str]
    """The ids of your own running jobs."""


class WorkerInfo(BaseModel, use_attribute_docstrings=True):
    id: str
    hostname: str
    started_at: datetime
    in_cluster: bool
    """The worker can take part in a job on several."""

    host: MemoryInfo
    devices: list[DeviceInfo]


@workers_router.get("")
def list_workers(store: TheStore, owner: TheOwner, pager: ThePager) -> Page[WorkerInfo]:
    with store.database.read() as session:
        leases = list(session.scalars(select(LeaseRow)))
        in_use = memory_in_use(session)
        leased = owner.rows(JobRow).where(JobRow.id.in_([lease.work_id for lease in leases]))
        own = {job.id for job in session.scalars(leased)}
        return pager.of_items(
            [_describe(row, leases, own, in_use) for row in live_workers(session)], key="id"
        )


def _describe(
    worker: WorkerRow, leases: list[LeaseRow], own_jobs: set[str], in_use: dict[str, Demand]
) -> WorkerInfo:
    machine = Machine.model_validate(worker.machine)
    capacities = machine.capacities

    def memory(pool: str) -> dict[str, int]:
        held = {name: amounts[pool] for name, amounts in in_use.items()}
        return {"capacity_bytes": capacities[pool], **held}

    devices = []
    for device in machine.devices:
        running = [lease.work_id for lease in leases if device.slots in lease.reserved]
        devices.append(
            DeviceInfo(
                name=device.name,
                kind=device.kind,
                description=device.description,
                **memory(device.pool),
                running_jobs=len(running),
                jobs=[job for job in running if job in own_jobs],
            )
        )
    host = min(machine.host_pools, key=capacities.__getitem__)
    return WorkerInfo(
        id=worker.id,
        hostname=worker.hostname,
        started_at=datetime.fromtimestamp(worker.started_at, UTC),
        in_cluster=bool(machine.cluster_address),
        host=MemoryInfo(**memory(host)),
        devices=devices,
    )
