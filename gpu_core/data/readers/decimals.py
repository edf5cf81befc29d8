"""Numbers from text, with either decimal mark."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.lines import Lines, matches
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.spec.errors import InputError

NUMBER = r"^[-+]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?$"

_MARKS = {"point": ".", "comma": ","}
_OTHER = {"point": "comma", "comma": "point"}
_GROUPING = " '\u00a0\u202f\u2019"


def is_number(text: str) -> bool:
    return re.match(NUMBER, text, re.ASCII) is not None


def _written_with(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_MARKS[_OTHER[mark]]}{_GROUPING}]\d{{3}})+"
    point = f"[{_MARKS[mark]}]"
    return rf"^[-+]?(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?$"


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
        if self._mark == "comma":
            self._source.read_as["decimal"] = "comma"
        return self._numbers(text, lines, self._mark or "point")

    def _find_mark(self, text: pa.Array, lines: Lines) -> str | None:
        # A look at the bytes is far quicker, but they may include those of other cells.
        data = text.buffers()[2].to_pybytes()
        if not (b"." in data or b"," in data) or not matches(text, "[.,]").any():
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
            problem = f"{excerpt(value)} is not a number" if value else "is missing"
            if is_number(value):
                problem += f" with a decimal {mark} (see the `decimal` option)"
            raise _error_at(cell, text, lines, f"{self._noun} {problem}. {self._remedy}")
        text = pc.replace_substring_regex(text, f"[{_MARKS[_OTHER[mark]]}{_GROUPING}]", "")
        return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()
