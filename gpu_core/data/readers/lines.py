"""Rows of a file, and how to point at one of them in an error or a warning."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.source import Source, unreadable
from gpu_core.spec.errors import InputError


@dataclass(frozen=True)
class Lines:
    text: pa.Array
    numbers: np.ndarray
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.numbers)

    def select(self, keep: np.ndarray) -> "Lines":
        if keep.all():
            return self
        return replace(self, text=self.text.filter(keep), numbers=self.numbers[keep])

    def place(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"

    def error(self, row: int, problem: str) -> InputError:
        return unreadable(self.place(row), self.text[row].as_py() or "", problem)

    def refuse(self, wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            raise self.error(int(wrong.argmax()), problem)

    def totals(self, source: Source, which: np.ndarray, message: str) -> None:
        if which.any():
            source.totals(message, int(which.sum()), self.place(int(which.argmax())))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def lengths(text: pa.Array) -> np.ndarray:
    return pc.binary_length(text).to_numpy()
