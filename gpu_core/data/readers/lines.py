"""Rows of a file, and how to point at one of them in an error or a warning."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.source import Source, excerpt, unreadable
from gpu_core.spec.errors import InputError

Parts = Sequence[tuple[int, str]]
"""Lines are numbered on through an archive. These are its members' first numbers and names."""


def place(number: int, parts: Parts, unit: str = "line") -> str:
    index = bisect_right(parts, number, key=lambda part: part[0])
    first, name = parts[index - 1] if index else (1, "")
    return f"{unit} {number - first + 1}" + (f" of {excerpt(name)}" if name else "")


@dataclass(frozen=True)
class Lines:
    text: pa.Array
    numbers: np.ndarray
    unit: str = "line"
    parts: Parts = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def select(self, keep: np.ndarray) -> "Lines":
        if keep.all():
            return self
        return replace(self, text=self.text.filter(keep), numbers=self.numbers[keep])

    def place(self, row: int) -> str:
        return place(self.numbers[row], self.parts, self.unit)

    def at(self, rows: np.ndarray, text: pa.Array) -> "Lines":
        """These rows, which may repeat, shown by another text."""
        return replace(self, text=text, numbers=self.numbers[rows])

    def error(self, row: int, problem: str) -> InputError:
        return unreadable(self.place(row), self.text[row].as_py() or "", problem)

    def refuse(self, wrong: np.ndarray, problem: str) -> None:
        """`wrong` has one value for each row, or as many for each of them in turn."""
        if wrong.any():
            raise self.error(int(wrong.argmax()) * len(self) // wrong.size, problem)

    def totals(self, source: Source, which: np.ndarray, message: str) -> None:
        if which.any():
            source.totals(message, int(which.sum()), self.place(int(which.argmax())))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def lengths(text: pa.Array) -> np.ndarray:
    return pc.binary_length(text).to_numpy()
