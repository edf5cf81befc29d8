"""Cells as numbers and weights. A number may have either decimal mark. A weight is finite."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.columns import SlicedColumn, chunks
from gpu_core.data.readers.cells import Cells
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.data.readers.spelling import ABSENT
from gpu_core.data.readers.text import Lines, matches
from gpu_core.data.threads import map_ahead
from gpu_core.spec.errors import InputError

Rows = TypeVar("Rows")

NUMBER = r"^[-+]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?$"

_MARKS = {"point": ".", "comma": ","}
_OTHER = {"point": "comma", "comma": "point"}
_GROUPING = " '\u00a0\u202f\u2019"

_HEAVIEST = float(np.finfo(np.float32).max)
_WEIGHT_REMEDY = "Correct it, or set the `weight` option to another column or to `none`."
_NEGATIVE = f"the weight is negative, so no walk could follow it. {_WEIGHT_REMEDY}"
_ANSWERS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def is_number(text: str) -> bool:
    return re.match(NUMBER, text, re.ASCII) is not None


def _written_with(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_MARKS[_OTHER[mark]]}{_GROUPING}]\d{{3}})+"
    point = f"[{_MARKS[mark]}]"
    return rf"^[-+]?(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?$"


def _has_marks(text: pa.Array) -> bool:
    # A look at the bytes is far quicker, but they may include those of other cells.
    data = bytes(text.buffers()[2] or b"")
    return (b"." in data or b"," in data) and bool(matches(text, "[.,]").any())


def _error_at(cell: int, text: pa.Array, lines: Lines, problem: str) -> InputError:
    return lines.error(cell * len(lines) // len(text), problem)


class NumberParser:
    """Holds a whole file to the decimal mark that its first fractions show."""

    def __init__(self, source: Source, delimiter: str | None, noun: str, remedy: str) -> None:
        self._source = source
        self._mark: str | None = source.options.decimal
        self._usual = "comma" if delimiter == ";" else "point"
        self._noun, self._remedy = noun, remedy

    def parse(self, text: pa.Array, lines: Lines) -> np.ndarray:
        """`text` has the same number of cells from each line in turn."""
        self._mark = self._mark or self._find_mark(text, lines)
        if self._mark:
            self._source.read_as["decimal"] = self._mark
        return self._numbers(text, lines, self._mark or "point")

    def map_blocks(
        self, convert: Callable[[Cells], Rows], blocks: Iterable[Cells], numeric: Sequence[int]
    ) -> Iterator[Rows]:
        """`map` on threads, for a function that gives this parser the `numeric` columns.

        The first block, and any that could decide the decimal mark, are converted in turn.
        """

        def ahead(cells: Cells) -> tuple[Cells, Rows | None]:
            decides = not self._mark and numeric and _has_marks(cells.columns(numeric))
            return cells, None if decides else convert(cells)

        def size(cells: Cells) -> int:
            return cells.values.get_total_buffer_size()

        for cells, rows in map_ahead(ahead, blocks, size=size, inline=1):
            yield convert(cells) if rows is None else rows

    def _find_mark(self, text: pa.Array, lines: Lines) -> str | None:
        if not _has_marks(text):
            return None
        fits = {mark: matches(text, _written_with(mark)) for mark in _MARKS}
        if (telling := fits["point"] != fits["comma"]).any():
            return "point" if fits["point"][telling.argmax()] else "comma"
        if (unclear := fits["point"] & matches(text, f"[{_MARKS[_OTHER[self._usual]]}]")).any():
            problem = (
                f"the mark in {self._noun} may set off decimals or thousands. Set the `decimal` "
                "option to `point` or `comma`."
            )
            raise _error_at(int(unclear.argmax()), text, lines, problem)
        return self._usual

    def _numbers(self, text: pa.Array, lines: Lines, mark: str) -> np.ndarray:
        if mark == "point":
            with suppress(pa.ArrowInvalid):
                return text.cast(pa.float64()).to_numpy()
        if (wrong := ~matches(text, _written_with(mark))).any():
            cell = int(wrong.argmax())
            value = text[cell].as_py()
            problem = (
                f"{excerpt(value)} is not a number" if value not in ("", *ABSENT) else "is missing"
            )
            if is_number(value):
                problem += f" with a decimal {mark} (see the `decimal` option)"
            raise _error_at(cell, text, lines, f"{self._noun} {problem}. {self._remedy}")
        text = pc.replace_substring_regex(text, f"[{_MARKS[_OTHER[mark]]}{_GROUPING}]", "")
        return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()


class WeightParser(NumberParser):
    def __init__(self, source: Source, delimiter: str | None = None) -> None:
        super().__init__(source, delimiter, "the weight", _WEIGHT_REMEDY)

    def parse(self, text: pa.Array, lines: Lines) -> np.ndarray:
        """A column that has numbers for its type is taken as it is. Below 0 is as good as 0."""
        if pa.types.is_floating(text.type) or pa.types.is_integer(text.type):
            weights = text.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        else:
            weights = super().parse(_answers_as_numbers(text), lines)
        if self._source.kind not in ("interactions", "triples"):
            lines.refuse(weights < 0, _NEGATIVE)
        lines.refuse(
            ~(np.abs(weights) <= _HEAVIEST), f"the weight is not a finite number. {_WEIGHT_REMEDY}"
        )
        return np.maximum(weights, 0)


def _answers_as_numbers(text: pa.Array) -> pa.Array:
    """A column of true and false, or of yes and no, as 1 and 0."""
    if not len(text) or str(text[0]).lower() not in _ANSWERS:
        return text
    places = pc.index_in(pc.utf8_lower(text), pa.array(_ANSWERS.keys(), text.type))
    return pc.coalesce(pa.array(_ANSWERS.values(), text.type).take(places), text)


def warn_of_ratings(source: Source, weights: SlicedColumn) -> None:
    """Counts are small whole numbers too, but among those the smallest is the commonest."""
    halves = np.zeros(21, np.int64)
    for chunk in chunks(weights):
        if chunk.max() > 10 or (2 * chunk % 1).any():
            return
        halves += np.bincount((2 * chunk[chunk > 0]).astype(np.uint8), minlength=len(halves))
    heading = str(source.read_as.get("columns", {}).get("weight", "")).lower()
    is_named_so = "rat" in heading or "star" in heading
    if np.count_nonzero(halves) > 1 and (is_named_so or halves.argmax() > (halves > 0).argmax()):
        source.warn(
            "The weights look like ratings. A weight is the confidence that the user likes the "
            "item, so a low rating counts as weak liking, not as dislike. Give dislikes the "
            "weight 0, or set the `weight` option to `none` to count all rows alike."
        )
