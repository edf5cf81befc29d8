"""Bounding the memory of a query: long tables are read in chunks, and kept in scratch files."""

import errno
import mmap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import halved_by_bytes

Item = TypeVar("Item")

CHUNK_NUMBERS = 2**22
_MOST_IN_MEMORY = 2**25
WORKING_BYTES = 56 * 2**20
"""The most that one query's chunks take at once, with what is computed from them."""


def chunks(count: int, width: int) -> Iterator[slice]:
    """Ranges of `count` rows, each small enough to hold `width` numbers a row."""
    size = max(1, CHUNK_NUMBERS // width)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def places_in(rows: np.ndarray, part: slice | np.ndarray) -> np.ndarray:
    """The places in `part` of the `rows` that it has. Both ascend, and the longer is not copied."""
    if isinstance(part, slice):
        first, last = rows.searchsorted(np.array([part.start, part.stop], rows.dtype)).tolist()
        return rows[first:last] - part.start
    if len(rows) < len(part):
        return look_up(rows, part)[1]
    return np.flatnonzero(look_up(part, rows)[0])


def look_up(rows: np.ndarray, ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `rows` are among the `ascending` ones, and the places of those there."""
    if not (len(rows) and len(ascending)):
        return np.zeros(len(rows), bool), np.empty(0, np.int64)
    places = np.searchsorted(ascending[:-1], rows.astype(ascending.dtype, copy=False))
    is_found = ascending[places] == rows
    return is_found, places[is_found]


def name_chunks(names: pa.Array | pa.ChunkedArray, width: int) -> Iterator[slice]:
    """Slices of the names, as `chunks` gives them, but shorter where the names are long."""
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


def spilled(make: Callable[[], Iterable[bytes | memoryview]], folder: Path | None) -> memoryview:
    """The pieces that `make` gives, in a nameless file. On a full disk, a few stay in memory."""
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder) as file:
            file.writelines(make())
            file.flush()
            return memoryview(mmap.mmap(file.fileno(), 0))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        whole = bytearray()
        for piece in make():
            whole += piece
            if len(whole) > _MOST_IN_MEMORY:
                raise
        return memoryview(whole)


def on_disk(count: int, width: int, dtype: type[np.generic], folder: Path | None) -> np.ndarray:
    """Zeros. They are written out, so that a full disk is an error here and not a signal later."""
    row_bytes = width * np.dtype(dtype).itemsize
    sizes = [row_bytes * (part.stop - part.start) for part in chunks(count, row_bytes)]
    return np.frombuffer(spilled(lambda: map(bytes, sizes), folder), dtype).reshape(count, width)
