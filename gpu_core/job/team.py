"""Which workers can take a job on several."""

from collections.abc import Sequence
from typing import NamedTuple

from gpu_core.job.machine import Demand, Limits, Machine, OfferedDevice, exceeded
from gpu_core.planning.plan import Plan
from gpu_core.spec.spec import DeviceKind


class Member(NamedTuple):
    """A worker's part in a job."""

    machine: Machine
    device: OfferedDevice
    demand: Demand


def cluster_of(machines: Sequence[Machine], kind: DeviceKind) -> list[Machine]:
    """The machines that can join others with a device of this kind."""
    return [each for each in machines if each.cluster_address and each.devices_of(kind)]


def choose_team(
    plan: Plan, kind: DeviceKind, machines: Sequence[Machine], limits: Limits
) -> list[Member]:
    """The plan's number of workers within `limits`, or none. The least busy devices are taken."""
    candidates = [
        Member(machine, device, machine.job_demand(plan, [device]))
        for machine in cluster_of(machines, kind)
        for device in machine.devices_of(kind)
    ]
    team: list[Member] = []
    left = Demand(limits)  # workers on one host draw on the same pools
    while len(team) < plan.workers:
        if not (candidates := [each for each in candidates if not exceeded(each.demand, left)]):
            return []
        team.append(max(candidates, key=lambda it: (left[it.device.slots], left[it.device.pool])))
        left.subtract(team[-1].demand)
        candidates = [each for each in candidates if each.machine is not team[-1].machine]
    return team


def capacities_of(machines: Sequence[Machine]) -> dict[str, int]:
    return {pool: size for machine in machines for pool, size in machine.capacities.items()}
