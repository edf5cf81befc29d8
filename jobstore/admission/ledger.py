"""The live workers, and their memory: reserved, really free, or kept for work that has waited."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpu_core.job.machine import Demand, Limits, Machine
from jobstore.database.connection import now
from jobstore.database.tables import IdleRow, LeaseRow, WorkerRow

NO_WORKER = "a worker: none is running"

Rank = tuple[int, float]
"""A place in the queue. Lower goes first."""


def live_workers(session: Session) -> list[WorkerRow]:
    query = select(WorkerRow).where(WorkerRow.expires_at > now(session))
    return list(session.scalars(query.order_by(WorkerRow.started_at)))


def live_machines(session: Session) -> list[Machine]:
    return [Machine.model_validate(worker.machine) for worker in live_workers(session)]


def rank_of(priority: int, submitted_at: float) -> Rank:
    return -priority, submitted_at


def reserved_by(holders: Iterable[LeaseRow | IdleRow]) -> Demand:
    return sum((Demand(holder.reserved) for holder in holders), Demand())


def room(capacities: Limits, holders: Sequence[LeaseRow | IdleRow], free: Limits) -> dict[str, int]:
    """What is neither reserved nor in use.

    `free` is the live free memory of physical pools. It must be read after `holders`, or memory
    allocated in between would be counted nowhere.
    """
    reserved = reserved_by(holders)
    promised = reserved_by(holder for holder in holders if not holder.allocated)
    return {
        pool: min(capacity - reserved[pool], free.get(pool, capacity) - promised[pool])
        for pool, capacity in capacities.items()
    }


@dataclass(frozen=True)
class Reservation:
    rank: Rank
    demand: Demand


class Ledger:
    """One worker's view, for one pass over the queue, as if the idle processes had gone."""

    def __init__(
        self, capacities: Limits, leases: Sequence[LeaseRow], idle: Sequence[IdleRow], free: Limits
    ) -> None:
        reserved, reclaimable = reserved_by(leases), reserved_by(idle)
        free = {pool: size + reclaimable[pool] for pool, size in free.items()}
        self.ceiling = {
            pool: min(capacity, free.get(pool, capacity) + reserved[pool])
            for pool, capacity in capacities.items()
        }
        """The most that each pool could give once our own work has ended."""

        self.available = room(capacities, leases, free)
        self._running = [
            Reservation(rank_of(lease.priority, lease.submitted_at), Demand(lease.reserved))
            for lease in leases
        ]
        self._held: list[Reservation] = []

    def open_to_later_work(self) -> Limits:
        """What is available without delaying any held work.

        All that has passed a held job must together fit beside it. It can then start, at the
        latest, when the work that was running before it was held has ended.
        """
        limits = dict(self.available)
        for held in self._held:
            for pool, amount in held.demand.items():
                passed = sum(each.demand[pool] for each in self._running if each.rank > held.rank)
                limits[pool] = min(limits[pool], self.ceiling[pool] - amount - passed)
        return limits

    def reserve(self, reservation: Reservation) -> None:
        self._running.append(reservation)
        for pool, amount in reservation.demand.items():
            self.available[pool] -= amount

    def hold(self, reservation: Reservation) -> None:
        self._held.append(reservation)
