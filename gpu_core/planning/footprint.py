"""The memory plan. A task declares a footprint; the plan sums it and the solver allocates it."""

import math
from dataclasses import dataclass
from enum import Enum

from gpu_core.planning.partitions import rows_per_partition
from gpu_core.spec.counts import Counts
from gpu_core.spec.spec import DeviceKind

ALIGNMENT = 512  # the granularity of CuPy's pool
CHUNK_BYTES = 2**24
"""Tables are copied, hashed and written in pieces of this size."""

_ITEM_BYTES = {
    "bool": 1,
    "uint16": 2,
    "float16": 2,
    "int32": 4,
    "float32": 4,
    "int64": 8,
    "float64": 8,
}


def row_width(dim: int) -> int:
    """Rows are padded with zeros to whole 32-byte sectors of a GPU and whole vectors of a CPU."""
    return -(-dim // 8) * 8


def matching_bytes(counts: Counts) -> int:
    """On the host, for a warm start: the earlier ids, and a hash table of the new ones."""
    return 3 * counts.bytes_of_ids + 96 * counts.nodes


@dataclass(frozen=True)
class Buffer:
    name: str
    shape: tuple[int, ...]
    dtype: str = "float32"

    @property
    def nbytes(self) -> int:
        exact = math.prod(self.shape) * _ITEM_BYTES[self.dtype]
        return -(-exact // ALIGNMENT) * ALIGNMENT


@dataclass(frozen=True)
class Column:
    """One array of a table. All columns of a row travel together."""

    name: str
    shape: tuple[int, ...] = ()
    dtype: str = "float32"
    trained: bool = True
    """False for what the task computes once, which is never written back or checkpointed."""

    def buffer(self, owner: str, rows: int) -> Buffer:
        return Buffer(f"{owner}.{self.name}", (rows, *self.shape), self.dtype)


class Placement(Enum):
    HEAD = "head"
    TAIL = "tail"
    SHARED = "shared"  # partitioned, and both head and tail
    GLOBAL = "global"  # whole on every device


@dataclass(frozen=True)
class Table:
    """Rows of `dim` numbers in the column `values`, which may be padded with zeros."""

    name: str
    placement: Placement
    rows: int
    dim: int
    columns: tuple[Column, ...]
    init_scale: float
    """Values start uniform within plus or minus this."""


@dataclass(frozen=True)
class Sizing:
    """The choices of the planner that a footprint depends on."""

    kind: DeviceKind
    partitions: int = 1
    devices: int = 1
    limit: int | None = None
    compress: bool = False


@dataclass(frozen=True)
class Footprint:
    """Everything that a task keeps in memory.

    Partitioned tables take turns in the same slots, so they have the same rows and columns.
    """

    sizing: Sizing
    tables: tuple[Table, ...]
    inputs: tuple[Buffer, ...]
    """Read-only arrays of the dataset. They stay on the host if the limit is too low for them."""

    work: tuple[Buffer, ...]
    host_bytes: int
    """The task's own peak on the host, without the tables."""

    @property
    def partitioned(self) -> list[Table]:
        return [table for table in self.tables if table.placement is not Placement.GLOBAL]

    @property
    def globals(self) -> list[Table]:
        return [table for table in self.tables if table.placement is Placement.GLOBAL]

    @property
    def shared(self) -> bool:
        return self.partitioned[0].placement is Placement.SHARED

    @property
    def slot_count(self) -> int:
        """A head, a tail, and a spare that is filled while those two train."""
        return min(3, len(self.partitioned) * self.sizing.partitions)

    @property
    def slot_rows(self) -> int:
        return rows_per_partition(self.partitioned[0].rows, self.sizing.partitions)

    @property
    def tables_stay_in_place(self) -> bool:
        """Resident tables on the CPU are their own host copy."""
        return (self.sizing.kind, self.sizing.partitions, self.sizing.devices) == ("cpu", 1, 1)

    def host_rows(self, table: Table) -> int:
        if table.placement is Placement.GLOBAL:
            return table.rows
        return self.slot_rows * self.sizing.partitions

    def device_buffers(self) -> list[Buffer]:
        """What each device holds besides the inputs."""
        buffers = [
            column.buffer(f"slot{slot}", self.slot_rows)
            for slot in range(self.slot_count)
            for column in self.partitioned[0].columns
        ]
        for table in self.globals:
            buffers += [column.buffer(table.name, table.rows) for column in table.columns]
            if self.sizing.devices > 1:
                size = table.rows * table.columns[0].shape[0]
                buffers += exchange_buffers(table.name, size, self.sizing)
        return [*buffers, *self.work]

    def host_table_bytes(self) -> int:
        return sum(
            column.buffer(table.name, self.host_rows(table)).nbytes
            for table in self.tables
            for column in table.columns
            if column.trained and not self.tables_stay_in_place
        )


def exchange_buffers(owner: str, size: int, sizing: Sizing) -> list[Buffer]:
    """What the reducer needs on each device for a global table of `size` numbers."""
    wire = "float16" if sizing.compress else "float32"
    stripe = -(-size // sizing.devices)
    return [
        Buffer(f"{owner}.agreed", (size,)),
        Buffer(f"{owner}.outbox", (size,), wire),
        Buffer(f"{owner}.inbox", (stripe,), wire),
        Buffer(f"{owner}.total", (stripe,)),
    ]
