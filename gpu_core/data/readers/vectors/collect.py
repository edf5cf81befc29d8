"""Blocks of rows, checked and gathered into one dataset."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import mode
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Vectors, places_among
from gpu_core.data.readers.rows import check_name_lengths, row_numbers
from gpu_core.data.readers.source import Source, excerpt, past_limit
from gpu_core.data.readers.text import Lines, lengths
from gpu_core.spec.counts import MAX_FEATURES
from gpu_core.spec.errors import InputError

NUMBERS_AT_ONCE = 2**20
REMEDY = "Put a number there, or remove the row."

_OTHER_IDS = "or set the `id` option to another column or to `none`"


class VectorRows(NamedTuple):
    lines: Lines
    ids: pa.Array | None
    values: np.ndarray
    """Real numbers of any type, with a row for each line."""

    categories: Sequence[pa.Array] = ()
    """A table's categorical columns, as text."""


class ArrayRows(Lines):
    """Rows that have no text to show. They count from 0, as the ids of unnamed vectors do."""

    @classmethod
    def of(cls, start: int, count: int) -> "ArrayRows":
        return cls(pa.nulls(count), np.arange(start, start + count), "row")

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"Cannot read {self.place(row)} (counting from 0): {problem}")


def check_shape(source: Source, rows: int, features: int) -> None:
    """Refuse a declared shape that is empty or too large, before any of it is allocated."""
    if min(rows, features) < 1:
        raise source.empty()
    if features > MAX_FEATURES:
        raise InputError(
            f"Each vector has {features:,} numbers, and the most is {MAX_FEATURES:,}. Check that "
            "each row is one vector, or reduce them first, such as by PCA."
        )
    if rows > source.limits.matrix_rows:
        what = f"The file declares {rows:,} vectors"
        raise InputError(past_limit(what, "matrix_rows", source.limits.matrix_rows))


def check_lengths(lines: Lines, sizes: np.ndarray, width: int, hint: str = "") -> int:
    """The length of every vector. `width` is that of earlier ones, or 0 if there are none."""
    width = width or mode(sizes.tolist() or [0])
    if (ragged := sizes != width).any():
        row = int(ragged.argmax())
        raise lines.error(
            row,
            f"it has {sizes[row]} numbers, not {width}. Give every vector the same length.{hint}",
        )
    return width


def collect(
    source: Source,
    blocks: Iterable[VectorRows],
    allows_nan: bool = False,
    spell: Callable[[pa.Array], pa.Array] = lambda ids: ids,
) -> Vectors:
    """`spell` is given all ids at once."""
    data = bytearray()  # it grows in place, where joining the blocks would hold them twice
    ids, numbers, count, last = [], [], 0, None
    for block in blocks:
        if not len(block.lines):
            continue
        last, count = block, count + len(block.lines)
        check_shape(source, count, block.values.shape[1] + len(block.categories))
        if block.ids is not None:
            sizes = lengths(block.ids)
            block.lines.refuse(sizes == 0, f"the id is missing. Add it, {_OTHER_IDS}.")
            check_name_lengths(source, block.lines, sizes)
            ids.append(block.ids.cast(pa.large_string()))
            numbers.append(block.lines.numbers)
        data += _floats(block, allows_nan).data
    if last is None:
        raise source.empty()
    values = np.frombuffer(data, np.float32).reshape(count, last.values.shape[1])
    if not ids:
        return Vectors(row_numbers(count), values)
    named = replace(last.lines, text=spell(pa.concat_arrays(ids)), numbers=np.concatenate(numbers))
    _refuse_repeats(named)
    return Vectors(named.text, values)


def _floats(block: VectorRows, allows_nan: bool) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        floats = np.ascontiguousarray(block.values, np.float32)
    if (finite := ~np.isinf(floats) if allows_nan else np.isfinite(floats)).all():
        return floats
    row, column = divmod(int(finite.argmin()), floats.shape[1])
    raise block.lines.error(row, not_finite(block.values[row, column], column, floats.shape[1]))


def not_finite(value: float, column: int, width: int) -> str:
    """What is wrong with a value that is not finite in float32."""
    if np.isfinite(value):
        problem = f"is {value!s}, which is too large for float32. Scale the vectors down."
    else:
        problem = f"is {'NaN or missing' if np.isnan(value) else 'infinite'}. {REMEDY}"
    return f"value {column + 1} of {width} {problem}"


def _refuse_repeats(ids: Lines) -> None:
    firsts = places_among(ids.text, ids.text)
    if (repeats := firsts != np.arange(len(ids))).any():
        row = int(repeats.argmax())
        raise ids.error(
            row,
            f"{ids.place(firsts[row])} has the id {excerpt(ids.text[row].as_py())} too. Remove or "
            f"rename one of them, {_OTHER_IDS}.",
        )
