"""The memory plan of a job, and which plans are worth running. Many more merely fit.

Sampling slows with the number of partitions, the blocks grow with its square, and a block draws its
negatives from one partition only.
"""

from pydantic import BaseModel, ConfigDict

from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import MAX_PARTITIONS, DeviceKind, ResourcesSpec

MIB = 2**20
OVERHEAD_BYTES: dict[DeviceKind, int] = {"cuda": 768 * MIB, "cpu": 256 * MIB}
PROCESS_HOST_BYTES: dict[DeviceKind, int] = {"cuda": 1024 * MIB, "cpu": 256 * MIB}
TEAM_OVERHEAD_BYTES: dict[DeviceKind, int] = {"cuda": 768 * MIB, "cpu": 0}
TEAM_HOST_BYTES: dict[DeviceKind, int] = {"cuda": 1024 * MIB, "cpu": 256 * MIB}
"""What PyTorch and its connections add to each of several workers."""

_FEWEST_ROWS = 512
_MOST_PARTITIONS = 16
_ROWS_OF_A_LARGE_PARTITION = 2**20  # of which there may be any number
_ROOM_TO_SEARCH = 2**24


class Plan(BaseModel):
    """What a job needs. Figures hold for each of the job's devices, and for each of its workers."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    partitions: int
    workers: int = 1
    """Fewer than `resources.workers` if the job has lost some, and goes on without them."""

    device_bytes: int
    """The sum of `buffers`."""

    overhead_bytes: int
    """The fixed cost of a process on the device, such as its CUDA context."""

    host_bytes: int
    buffers: dict[str, int]
    host_buffers: list[str] = []
    """Arrays of the graph that do not fit in the limit, and are read from the host."""

    limit_bytes: int | None = None
    """The limit that the plan was made for. Work buffers shrink with it."""

    fits: bool
    """When false, this is the smallest plan there is, which may be far from practical."""


def overhead_bytes(kind: DeviceKind, workers: int) -> int:
    return OVERHEAD_BYTES[kind] + (TEAM_OVERHEAD_BYTES[kind] if workers > 1 else 0)


def practical_partitions(resources: ResourcesSpec, counts: Counts) -> int:
    """The most that keep the quality of a resident run, in a bearable time."""
    usual = min(counts.nodes // _FEWEST_ROWS, _MOST_PARTITIONS)
    needed = 1 if resources.devices == 1 else 2 * resources.devices
    needed = needed if resources.workers == 1 else 4 * resources.workers
    most = max(usual, needed, counts.nodes // _ROWS_OF_A_LARGE_PARTITION)
    return min(most, counts.nodes, MAX_PARTITIONS)


def least_practical_limit(counts: Counts) -> int:
    """Below it, the search for vectors' neighbours takes too few of them at a time."""
    return min(4 * counts.nodes * counts.features, _ROOM_TO_SEARCH)


def plan_warnings(plan: Plan, resources: ResourcesSpec, counts: Counts) -> list[str]:
    """The warnings about an impractical plan. Partitions that the spec asks for are no cause."""
    is_limited = plan.limit_bytes == resources.memory_limit
    remedy = "Raise `resources.memory_limit`" if is_limited else "Use a device with more memory"
    most = resources.partitions or practical_partitions(resources, counts)
    if plan.partitions > most:
        return [
            f"To fit in memory, the {counts.nodes:,} nodes were split into {plan.partitions:,} "
            f"partitions, which is slow and can lower the quality. At most {most:,} would be "
            f"practical. {remedy}."
        ]
    if plan.limit_bytes is not None and plan.limit_bytes < least_practical_limit(counts):
        return [f"The search for neighbours had little memory, which makes it slow. {remedy}."]
    return []
