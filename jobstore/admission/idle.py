"""Processes that hold memory without running anything: standbys, and those that are exiting.

Work is weighed as if they were not there. It starts once those in its way have really gone.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpu_core.job.machine import Demand, Limits, Machine, exceeded
from jobstore.admission.decisions import Decision, Evict, Start, Wait
from jobstore.admission.ledger import reserved_by, room
from jobstore.database.connection import Database, now
from jobstore.database.tables import IdleRow, LeaseRow, WorkerRow


def idle_processes(session: Session) -> list[IdleRow]:
    """The live workers' standbys and exiting processes, oldest first."""
    live = select(WorkerRow.id).where(WorkerRow.expires_at > now(session))
    query = select(IdleRow).where(IdleRow.worker_id.in_(live))
    return list(session.scalars(query.order_by(IdleRow.created_at)))


def memory_in_use(session: Session) -> dict[str, Demand]:
    """The whole ledger, under the names that the API and the metrics give its parts."""
    idle = idle_processes(session)
    return {
        "reserved_bytes": reserved_by(session.scalars(select(LeaseRow))),
        "standby_bytes": reserved_by(row for row in idle if not row.exiting),
        "exiting_bytes": reserved_by(row for row in idle if row.exiting),
    }


def usable_memory(session: Session, free: Callable[[], Limits]) -> dict[str, int]:
    """What other programs leave of each physical pool. Unlike what is free, it seldom changes."""
    holders: list[LeaseRow | IdleRow] = [
        *session.scalars(select(LeaseRow)),
        *idle_processes(session),
    ]
    ours = reserved_by(holder for holder in holders if holder.allocated)
    return {pool: size + ours[pool] for pool, size in free().items()}


def exit_id(lease: LeaseRow) -> str:
    return f"{lease.work_id}.{lease.attempt}.{lease.member}"


def keep_until_exit(session: Session, lease: LeaseRow, machine: Machine) -> None:
    """Keep the memory of a lease that is ending, but not its slots, for its process."""
    memory = {
        pool: size for pool, size in lease.reserved.items() if machine.pools[pool].unit == "bytes"
    }
    row = {"id": exit_id(lease), "worker_id": lease.worker_id, "created_at": now(session)}
    session.add(IdleRow(**row, reserved=memory, exiting=True))


def reserve_standby(
    database: Database, worker_id: str, purpose: str, machine: Machine, free: Callable[[], Limits]
) -> str | None:
    """Reserve a standby's memory if there is room, and return the id of its row."""
    demand = machine.standby_demand(purpose)

    def has_room(session: Session) -> bool:
        holders = [*session.scalars(select(LeaseRow)), *idle_processes(session)]
        return not exceeded(demand, room(machine.capacities, holders, free()))

    with database.read() as session:  # on a full device, this spares the lock
        if not has_room(session):
            return None
    with database.write() as session:
        if not (session.get(WorkerRow, worker_id) and has_room(session)):
            return None
        row = IdleRow(id=secrets.token_hex(8), worker_id=worker_id, purpose=purpose)
        row.reserved, row.created_at = dict(demand), now(session)
        session.add(row)
    return row.id


def make_way(
    decisions: Iterable[Decision], idle: Sequence[IdleRow], left: Limits, worker_id: str
) -> Iterator[Decision]:
    """Give each start a standby, or put it off. `left` is the room beside the idle processes."""
    idle, left = list(idle), Demand(left)
    for start in decisions:
        if not isinstance(start, Start):
            yield start
            continue
        suitable = (
            row for row in idle if (row.worker_id, row.purpose) == (worker_id, start.purpose)
        )
        standby = next((row for row in suitable if not (row.exiting or start.team)), None)
        if standby:
            idle.remove(standby)
            left.update(standby.reserved)
        left.subtract(start.demand)
        lacking = {pool for pool in start.demand if left[pool] < 0}
        if not lacking:
            yield replace(start, standby=standby)
            continue
        yield Wait(start.work, "memory that an idle process is giving up", start.plan)
        in_the_way = [row for row in idle if lacking & row.reserved.keys()]
        if not any(row.exiting for row in in_the_way):
            # Its own standby goes last: only then does the reading show what other programs leave.
            yield from map(Evict, in_the_way or filter(None, [standby]))
