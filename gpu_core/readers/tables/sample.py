"""The first rows of a table, as Python values to reason about."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpu_core.errors import InputError
from gpu_core.readers.cells import read_cells
from gpu_core.readers.source import unreadable
from gpu_core.readers.text import Block
from gpu_core.readers.weights import is_number

SAMPLE_ROWS = 500
REMARK = r"^ *[#%]+(?: |$)"
"""A line that is a comment even if it splits like a row."""


@dataclass(frozen=True)
class Row:
    number: int
    text: str
    cells: list[str]
    marked: bool

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_remark(self) -> bool:
        return re.match(REMARK, self.text) is not None

    def error(self, problem: str) -> InputError:
        return unreadable(f"line {self.number}", self.text, problem)


def sample_rows(head: list[Block], delimiter: str) -> list[Row]:
    """Up to `SAMPLE_ROWS` rows that are not remarks, and the remarks among them."""
    rows, wanted = [], SAMPLE_ROWS
    for cells in read_cells(head, delimiter):
        for index, text in enumerate(cells.lines.text.to_pylist()):
            number = int(cells.lines.numbers[index])
            rows.append(Row(number, text, cells.row(index), bool(cells.marked[index])))
            wanted -= not rows[-1].is_remark
            if not wanted:
                return rows
    return rows


def surely_rows(rows: Sequence[Row]) -> list[Row]:
    """Those that cannot be comments, or failing that, those that need not be."""
    return [row for row in rows if not row.marked] or [row for row in rows if not row.is_remark]


def column(rows: Sequence[Row], index: int) -> list[str]:
    return [row.cells[index] if index < len(row.cells) else "" for row in rows]


def most_common(values: Iterable[int]) -> int:
    """The earliest among equals, and 0 if there are none."""
    return next((value for value, _ in Counter(values).most_common(1)), 0)


def all_numbers(values: Iterable[str]) -> bool:
    filled = [value for value in values if value]
    return bool(filled) and all(map(is_number, filled))


def overlap(first: Iterable[str], second: Iterable[str]) -> bool:
    return bool(set(first) & set(second) - {""})


def counts_rows(values: Sequence[str]) -> bool:
    start = 1 if values[:1] == ["1"] else 0
    return len(values) > 1 and list(values) == [str(start + row) for row in range(len(values))]
