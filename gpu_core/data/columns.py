"""Columns of numbers that are read a slice at a time, because they may not fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

CHUNK_ROWS = 2**18


class Column(Protocol):
    """A NumPy array, or anything else that gives its rows a slice at a time."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


def slices(stop: int, start: int = 0) -> Iterator[slice]:
    return (slice(row, min(row + CHUNK_ROWS, stop)) for row in range(start, stop, CHUNK_ROWS))


def chunks(column: Column) -> Iterator[np.ndarray]:
    return (column[rows] for rows in slices(len(column)))


@dataclass(frozen=True)
class Mapped:
    """A column whose rows go through `function` as they are read."""

    column: Column
    function: Callable[[np.ndarray], np.ndarray]

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.function(self.column[rows])
