"""What is reserved, what is really free, and what is being kept for work that has waited."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from jobstore.admission.machine import Demand, Limits, Machine
from jobstore.tables import LeaseRow

Rank = tuple[int, float]
"""Lower goes first."""


def rank_of(priority: int, submitted_at: float) -> Rank:
    return -priority, submitted_at


def reserved_by(leases: Iterable[LeaseRow]) -> Demand:
    return sum((Demand(lease.reserved) for lease in leases), Demand())


@dataclass(frozen=True)
class Reservation:
    rank: Rank
    demand: Demand


class Ledger:
    """One worker's view, for one pass over the queue.

    `free` is the live free memory of physical pools. It must be read after `leases`, or memory
    allocated in between would be counted nowhere.
    """

    def __init__(self, machine: Machine, leases: Sequence[LeaseRow], free: Limits) -> None:
        reserved = reserved_by(leases)
        allocated = reserved_by(lease for lease in leases if lease.allocated)
        self.ceiling: dict[str, int] = {}
        """The most that each pool could give once our own work has ended."""

        self._unreserved: dict[str, int] = {}
        self._unused: dict[str, int] = {}
        for pool, capacity in machine.capacities.items():
            live = free.get(pool, capacity + reserved[pool])
            self.ceiling[pool] = min(capacity, live + reserved[pool])
            self._unreserved[pool] = capacity - reserved[pool]
            self._unused[pool] = live - (reserved[pool] - allocated[pool])
        self._running = [
            Reservation(rank_of(lease.priority, lease.submitted_at), Demand(lease.reserved))
            for lease in leases
        ]
        self._held: list[Reservation] = []

    def available(self) -> Limits:
        return {pool: min(left, self._unused[pool]) for pool, left in self._unreserved.items()}

    def open_to_later_work(self) -> Limits:
        """What is available without delaying any held work.

        All that has passed a held job must together fit beside it. It can then start, at the
        latest, when the work that was running before it was held has ended.
        """
        limits = dict(self.available())
        for held in self._held:
            for pool, amount in held.demand.items():
                passed = sum(each.demand[pool] for each in self._running if each.rank > held.rank)
                limits[pool] = min(limits[pool], self.ceiling[pool] - amount - passed)
        return limits

    def reserve(self, reservation: Reservation) -> None:
        self._running.append(reservation)
        for pool, amount in reservation.demand.items():
            self._unreserved[pool] -= amount
            self._unused[pool] -= amount

    def hold(self, reservation: Reservation) -> None:
        self._held.append(reservation)
