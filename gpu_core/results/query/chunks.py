"""Long tables are read in pieces, which bounds the memory of every query."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import pyarrow as pa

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

    def halved(part: slice) -> Iterator[slice]:
        middle = (part.start + part.stop) // 2
        # A byte of a name can become four in a Python string, and is copied a few times.
        if middle > part.start and names[part].nbytes > CHUNK_NUMBERS // 8:
            yield from halved(slice(part.start, middle))
            yield from halved(slice(middle, part.stop))
        else:
            yield part

    return (piece for part in chunks(len(names), width) for piece in halved(part))


def gathered(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Lists of consecutive items, each of about a chunk by the items' `size` in bytes."""
    group, total = [], 0
    for item in items:
        group.append(item)
        if (total := total + size(item)) >= CHUNK_NUMBERS:
            yield group
            group, total = [], 0
    if group:
        yield group
