"""Weights from text, with either decimal mark."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.readers.source import Source, excerpt
from gpu_core.readers.text import Lines, matches

NUMBER = r"^[-+]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][-+]?\d+)?$"

_MARKS = {"point": ".", "comma": ","}
_OTHER = {"point": "comma", "comma": "point"}
_GROUPING = " '\u00a0\u202f\u2019"
_HEAVIEST = float(np.finfo(np.float32).max)
_REMEDY = "Correct it, or set the `weight` option to another column or to `none`."


def is_number(text: str) -> bool:
    return re.match(NUMBER, text, re.ASCII) is not None


def check_weights(weights: np.ndarray, lines: Lines) -> np.ndarray:
    lines.refuse(weights < 0, f"the weight is negative, so no walk could follow it. {_REMEDY}")
    lines.refuse(~(weights <= _HEAVIEST), f"the weight is not a finite number. {_REMEDY}")
    return weights


def _written_with(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_MARKS[_OTHER[mark]]}{_GROUPING}]\d{{3}})+"
    point = f"[{_MARKS[mark]}]"
    return rf"^[-+]?(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?$"


class WeightParser:
    """Holds a whole file to the decimal mark that its first fractions show."""

    def __init__(self, source: Source, delimiter: str | None = None) -> None:
        self._source = source
        self._mark: str | None = source.options.decimal
        self._usual = "comma" if delimiter == ";" else "point"

    def parse(self, text: pa.Array, lines: Lines) -> np.ndarray:
        self._mark = self._mark or self._find_mark(text, lines)
        if self._mark == "comma":
            self._source.read_as["decimal"] = "comma"
        return check_weights(self._numbers(text, lines, self._mark or "point"), lines)

    def _find_mark(self, text: pa.Array, lines: Lines) -> str | None:
        if not matches(text, "[.,]").any():
            return None
        fits = {mark: matches(text, _written_with(mark)) for mark in _MARKS}
        if (telling := fits["point"] != fits["comma"]).any():
            return "point" if fits["point"][telling.argmax()] else "comma"
        lines.refuse(
            fits["point"] & matches(text, f"[{_MARKS[_OTHER[self._usual]]}]"),
            "the mark in the weight may set off decimals or thousands. Set the `decimal` option "
            "to `point` or `comma`.",
        )
        return self._usual

    def _numbers(self, text: pa.Array, lines: Lines, mark: str) -> np.ndarray:
        if mark == "point":
            with suppress(pa.ArrowInvalid):
                return text.cast(pa.float64()).to_numpy()
        if (wrong := ~matches(text, _written_with(mark))).any():
            row = int(wrong.argmax())
            value = text[row].as_py()
            problem = f"{excerpt(value)} is not a number" if value else "is missing"
            if is_number(value):
                problem += f" with a decimal {mark} (see the `decimal` option)"
            raise lines.error(row, f"the weight {problem}. {_REMEDY}")
        text = pc.replace_substring_regex(text, f"[{_MARKS[_OTHER[mark]]}{_GROUPING}]", "")
        return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()
