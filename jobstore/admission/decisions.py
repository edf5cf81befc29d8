"""What a pass over the queue can decide, also for work that outgrew its host memory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpu_core.job.machine import PARSE, Demand, Limits, Machine, OfferedDevice
from gpu_core.job.sizing import Fit
from gpu_core.job.team import Member
from gpu_core.planning.plan import Plan
from gpu_core.spec.errors import OutOfMemoryError, describe
from gpu_core.spec.fields import readable
from jobstore.database.tables import DatasetRow, IdleRow, JobRow, Json

JOB_GROWTH = 2
PARSE_GROWTH = 4  # a file's size says less than a plan does


@dataclass(frozen=True)
class Start:
    work: DatasetRow | JobRow
    priority: int
    demand: Demand
    devices: Sequence[OfferedDevice] = ()
    plan: Plan | None = None
    standby: IdleRow | None = None
    """The process that the work takes over."""

    team: Mapping[str, Member] = field(default_factory=dict)
    """For a job on several workers, their parts by their ids. `demand` is then the sum."""

    @property
    def purpose(self) -> str:
        """No standby suits work on several cards, since a standby sees only its own."""
        return ",".join(dict.fromkeys(device.physical_name for device in self.devices)) or PARSE


@dataclass(frozen=True)
class Wait:
    work: DatasetRow | JobRow
    reason: str
    plan: Plan | None = None


@dataclass(frozen=True)
class Refuse:
    work: DatasetRow | JobRow
    error: Json


@dataclass(frozen=True)
class Evict:
    standby: IdleRow


Decision = Start | Wait | Refuse | Evict


def least_retry(outgrown_bytes: int) -> int:
    """The least memory worth another attempt: the last was stopped while it still grew."""
    return outgrown_bytes + outgrown_bytes // 8


def with_host_memory(fit: Fit, machine: Machine, size: int) -> Fit:
    """The fit with `host_bytes` raised, so that the job reserves at least `size` of the host."""
    lacking = size - machine.host_share(machine.job_demand(fit.plan, fit.devices))
    host_bytes = fit.plan.host_bytes + max(lacking, 0)
    return replace(fit, plan=fit.plan.model_copy(update={"host_bytes": host_bytes}))


def without_room(
    work: DatasetRow | JobRow,
    here: Machine,
    ceiling: Limits,
    machines: Collection[Machine],
    has_waited: bool,
) -> Wait | Refuse | None:
    """The decision for work whose smallest retry needs more memory than this host can give.

    None leaves the work to a larger host.
    """
    assert work.outgrown_bytes
    least = least_retry(work.outgrown_bytes)
    large_enough = [each for each in machines if each.host_limit(each.capacities) >= least]
    if any(each.host_pools != here.host_pools for each in large_enough):
        return None
    if large_enough and not has_waited:
        return Wait(work, f"{readable(least)} of the host's memory, which other programs are using")
    if large_enough:
        most = f"other programs leave {readable(here.host_limit(ceiling))}. Stop them, or use"
    else:
        largest = max(each.host_limit(each.capacities) for each in machines)
        most = f"the largest host offers {readable(largest)}. Use"
    subject = "The job" if isinstance(work, JobRow) else "Parsing"
    detail = (
        f"{subject} needs more than {readable(work.outgrown_bytes)} of host memory, and {most} a "
        "larger host or a smaller input."
    )
    return Refuse(work, describe(OutOfMemoryError(detail)))


def outgrew_all(job: JobRow) -> Json:
    detail = (
        f"A worker of the job needs more than {readable(job.outgrown_bytes or 0)} of host memory, "
        "and its workers' host cannot give each that much. Use workers on separate hosts."
    )
    return describe(OutOfMemoryError(detail))
