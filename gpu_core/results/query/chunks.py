"""Long tables are read in pieces, which bounds the memory of every query."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import pyarrow as pa

from gpu_core.data.datasets import halved_by_bytes

Item = TypeVar("Item")

CHUNK_NUMBERS = 2**22
WORKING_BYTES = 56 * 2**20
"""The most that one query's chunks take at once, with what is computed from them."""


def chunks(count: int, width: int) -> Iterator[slice]:
    """Ranges of `count` rows, each small enough to hold `width` numbers a row."""
    size = max(1, CHUNK_NUMBERS // width)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def name_chunks(names: pa.Array | pa.ChunkedArray, width: int) -> Iterator[slice]:
    """Like `chunks`, and shorter where the names are long."""
    # A byte of a name can become four in a Python string, and is copied a few times.
    return halved_by_bytes(names, chunks(len(names), width), CHUNK_NUMBERS // 8)


def gathered(
    items: Iterable[Item], size: Callable[[Item], int], most: int | None = None
) -> Iterator[list[Item]]:
    """Lists of up to `most` consecutive items, each of about a chunk by their `size` in bytes."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= CHUNK_NUMBERS or len(group) == most:
            yield group
            group, total = [], 0
    if group:
        yield group
