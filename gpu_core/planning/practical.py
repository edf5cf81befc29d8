"""Which plans are worth running. Many more merely fit.

Sampling slows with the number of partitions, the blocks grow with its square, and a block draws its
negatives from one partition only.
"""

from gpu_core.planning.plan import Plan
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import MAX_PARTITIONS, ResourcesSpec

_FEWEST_ROWS = 512
_MOST_PARTITIONS = 16
_ROWS_OF_A_LARGE_PARTITION = 2**20  # of which there may be any number
_ROOM_TO_SEARCH = 2**24


def practical_partitions(resources: ResourcesSpec, counts: Counts) -> int:
    """The most that keep the quality of a resident run, in a bearable time."""
    usual = min(counts.nodes // _FEWEST_ROWS, _MOST_PARTITIONS)
    needed = 1 if resources.devices == 1 else 2 * resources.devices
    most = max(usual, needed, counts.nodes // _ROWS_OF_A_LARGE_PARTITION)
    return min(most, counts.nodes, MAX_PARTITIONS)


def least_practical_limit(counts: Counts) -> int:
    """Below it, the search for vectors' neighbours takes too few of them at a time."""
    return min(4 * counts.nodes * counts.features, _ROOM_TO_SEARCH)


def plan_warnings(plan: Plan, resources: ResourcesSpec, counts: Counts) -> list[str]:
    """None for a practical plan. A number of partitions in the spec is the user's own choice."""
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
