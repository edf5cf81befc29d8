"""The arrays that a task can declare: plain buffers, tables, and records that name them.

A footprint holds records of `Buffer`s, and allocating one gives the same record of arrays. A member
that a job does without is None.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, NamedTuple, TypeVar

Record = tuple[Any, ...]

ALIGNMENT = 512  # the granularity of CuPy's pool
CHUNK_BYTES = 2**24
"""Tables are copied, hashed and written in pieces of this size."""

_ITEM_BYTES = {
    "bool": 1,
    "uint8": 1,
    "uint16": 2,
    "float16": 2,
    "int32": 4,
    "float32": 4,
    "int64": 8,
    "float64": 8,
}

T = TypeVar("T")
"""What a record holds: declarations, or the arrays made from them."""

Extra = TypeVar("Extra")


def leaves(record: Any) -> Iterator[Any]:
    if isinstance(record, tuple):
        for member in record:
            yield from leaves(member)
    elif record is not None:
        yield record


def map_leaves(function: Callable[[Any], Any], record: Any) -> Any:
    """A record of the same shape, with `function(leaf)` for each leaf."""
    if not isinstance(record, tuple):
        return None if record is None else function(record)
    members = [map_leaves(function, member) for member in record]
    return tuple(members) if type(record) is tuple else type(record)(*members)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def row_width(dim: int) -> int:
    """Rows are padded with zeros to whole 32-byte sectors of a GPU and whole vectors of a CPU."""
    return round_up(dim, 8)


@dataclass(frozen=True)
class Buffer:
    label: str
    """The buffer's key in the plan that the API shows, unique in a footprint. No code reads it."""

    shape: tuple[int, ...]
    dtype: str = "float32"

    @property
    def nbytes(self) -> int:
        exact = math.prod(self.shape) * _ITEM_BYTES[self.dtype]
        return round_up(exact, ALIGNMENT)


def bytes_of(buffers: Record) -> int:
    return sum(buffer.nbytes for buffer in leaves(buffers))


@dataclass(frozen=True)
class Column:
    """One array of a table, of the shape [rows, *shape]."""

    label: str
    """Part of its label in the plan, and of its file's name in a checkpoint."""

    shape: tuple[int, ...] = ()
    dtype: str = "float32"
    trained: bool = True
    """False for what the task computes once, which is never written back or checkpointed."""

    def buffer(self, owner: str, rows: int) -> Buffer:
        return Buffer(f"{owner}.{self.label}", (rows, *self.shape), self.dtype)


class Columns(NamedTuple, Generic[T, Extra]):
    """All columns of a row travel together. `engine/optimizers/state.py` fills in the middle."""

    values: T
    """[rows, width]: the vectors, padded with zeros."""

    first_moment: T | None
    second_moment: T | None
    row_state: T | None
    lr_scale: T | None
    extra: Extra
    """A record of the task's own columns."""


class Placement(Enum):
    HEAD = "head"
    TAIL = "tail"
    SHARED = "shared"  # partitioned, and both head and tail
    GLOBAL = "global"  # on every device throughout


@dataclass(frozen=True)
class TableSpec:
    name: str
    """The table's name, which is also part of its files' names in a checkpoint."""

    placement: Placement
    rows: int
    dim: int
    columns: Columns[Column, Any]
    init_scale: float
    """Values start uniform within plus or minus this."""

    spilled_rows: int = 0
    """So many last rows of a global table stay on the host, where kernels reach them in place."""

    @property
    def resident_rows(self) -> int:
        return self.rows - self.spilled_rows

    @property
    def trained(self) -> list[Column]:
        """The values come first."""
        return [column for column in leaves(self.columns) if column.trained]

    @property
    def on_host(self) -> list[Column]:
        """The columns that the host has a copy of."""
        return list(leaves(self.columns)) if self.spilled_rows else self.trained

    def buffers(self, owner: str, rows: int) -> Columns[Buffer, Any]:
        return map_leaves(lambda column: column.buffer(owner, rows), self.columns)
