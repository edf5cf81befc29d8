"""A footprint is all that a task keeps in memory. The plan sums it, and the job allocates it."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

from gpu_core.planning.buffers import Buffer, Columns, Placement, Record, T, TableSpec, bytes_of
from gpu_core.spec.spec import DeviceKind

STRIPS_PER_PARTITION = 8
_LEAST_MAILBOX_BYTES, _MOST_MAILBOX_BYTES = 2**12, 2**26


def strips_per_partition(nodes: int, partitions: int) -> int:
    return 1 if partitions == 1 else max(1, min(STRIPS_PER_PARTITION, nodes // partitions))


def rows_per_partition(nodes: int, partitions: int) -> int:
    strips = strips_per_partition(nodes, partitions)
    return strips * -(-nodes // (strips * partitions))


@dataclass(frozen=True)
class PlanChoices:
    """What the planner has chosen, and a footprint depends on."""

    kind: DeviceKind
    partitions: int = 1
    devices: int = 1
    """The devices of all workers together."""

    limit: int | None = None
    compress: bool = False
    workers: int = 1


class ExchangeBuffers(NamedTuple, Generic[T]):
    """What the reducer needs on each device for a global table."""

    agreed: T
    """[size]: the values after the last exchange."""

    outbox: T
    """[size]: this device's changes since then."""

    inbox: T
    """[devices, stripe]: each device's changes to this one's stripe."""

    total: T
    """[stripe]: their sum."""


class Mailboxes(NamedTuple, Generic[T]):
    """The bytes on their way to and from other workers."""

    outbox: T
    inbox: T


class GlobalBuffers(NamedTuple, Generic[T]):
    columns: Columns[T, Any]
    exchange: ExchangeBuffers[T] | None
    """The reducer's buffers, or None on a single device."""


class DeviceBuffers(NamedTuple, Generic[T]):
    """What each device holds besides the inputs."""

    slots: tuple[Columns[T, Any], ...]
    globals: tuple[GlobalBuffers[T], ...]
    work: Any
    mailboxes: Mailboxes[T] | None


@dataclass(frozen=True)
class Footprint:
    choices: PlanChoices
    host_bytes: int
    """The task's own peak on the host, without the tables."""

    work: Any = ()
    """The task's own record of buffers."""

    inputs: Record = ()
    """Read-only arrays of the dataset. They stay on the host if the limit is too low for them."""

    tables: tuple[TableSpec, ...] = ()
    """Partitioned ones take turns in the same slots, so they have the same rows and columns."""

    @property
    def partitioned(self) -> list[TableSpec]:
        return [table for table in self.tables if table.placement is not Placement.GLOBAL]

    @property
    def globals(self) -> list[TableSpec]:
        return [table for table in self.tables if table.placement is Placement.GLOBAL]

    @property
    def shared(self) -> bool:
        return any(table.placement is Placement.SHARED for table in self.tables)

    @property
    def slot_count(self) -> int:
        """A head, a tail, and a spare that is filled while those two train."""
        return min(3, len(self.partitioned) * self.choices.partitions)

    @property
    def slot_rows(self) -> int:
        return rows_per_partition(self.partitioned[0].rows, self.choices.partitions)

    @property
    def tables_stay_in_place(self) -> bool:
        """Resident tables on the CPU are their own host copy."""
        return (self.choices.kind, self.choices.partitions, self.choices.devices) == ("cpu", 1, 1)

    def host_rows(self, table: TableSpec) -> int:
        """The rows on each worker's host. A share of a table consists of whole strips."""
        if table.placement is Placement.GLOBAL:
            return table.rows
        strips = strips_per_partition(table.rows, self.choices.partitions)
        own = -(-strips * self.choices.partitions // self.choices.workers)
        return own * (self.slot_rows // strips)

    def device_buffers(self) -> DeviceBuffers[Buffer]:
        slots = tuple(
            self.partitioned[0].buffers(f"slot{slot}", self.slot_rows)
            for slot in range(self.slot_count)
        )
        replicas = tuple(map(self._global_buffers, self.globals))
        mailboxes = self._mailboxes(bytes_of(slots[:1])) if self.choices.workers > 1 else None
        return DeviceBuffers(slots, replicas, self.work, mailboxes)

    def _mailboxes(self, slot_bytes: int) -> Mailboxes[Buffer]:
        size = min(slot_bytes, _MOST_MAILBOX_BYTES, (self.choices.limit or 2**62) // 32)
        shape = (max(size, _LEAST_MAILBOX_BYTES),)
        return Mailboxes(Buffer("outbox", shape, "uint8"), Buffer("inbox", shape, "uint8"))

    def _global_buffers(self, table: TableSpec) -> GlobalBuffers[Buffer]:
        size = table.rows * table.columns.values.shape[0]
        exchange = exchange_buffers(table.name, size, self.choices)
        several = self.choices.devices > 1
        columns = table.buffers(table.name, table.resident_rows)
        return GlobalBuffers(columns, exchange if several else None)

    def bytes_on_device(self, inputs_on_host: bool = False) -> int:
        return bytes_of((self.device_buffers(), () if inputs_on_host else self.inputs))

    def host_table_bytes(self) -> int:
        return sum(
            column.buffer(table.name, self.host_rows(table)).nbytes
            for table in self.tables
            for column in table.on_host
            if not self.tables_stay_in_place
        )


def exchange_buffers(owner: str, size: int, choices: PlanChoices) -> ExchangeBuffers[Buffer]:
    wire = "float16" if choices.compress else "float32"
    stripe = -(-size // choices.devices)
    return ExchangeBuffers(
        Buffer(f"{owner}.agreed", (size,)),
        Buffer(f"{owner}.outbox", (size,), wire),
        Buffer(f"{owner}.inbox", (choices.devices, stripe), wire),
        Buffer(f"{owner}.total", (stripe,)),
    )
