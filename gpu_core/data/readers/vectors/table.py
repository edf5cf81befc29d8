"""Vectors in delimited text: a number in each cell, or a list in one."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gpu_core.data.datasets import Vectors
from gpu_core.data.readers.body import rows_below
from gpu_core.data.readers.cells import BLANKS, Cells
from gpu_core.data.readers.guess.sample import REMARK
from gpu_core.data.readers.guess.start import TableStart, read_table_start
from gpu_core.data.readers.guess.vectors import Holds, content_of
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import TextBlock, lengths, matches
from gpu_core.data.readers.values import NUMBER, NumberParser
from gpu_core.data.readers.vectors.collect import REMEDY, VectorRows
from gpu_core.data.readers.vectors.features import (
    absent_words,
    collect_table,
    parse_numbers,
    split_lists,
)
from gpu_core.data.readers.vectors.selection import Selection, select_columns


def read_table_vectors(source: Source, head: list[TextBlock]) -> Vectors:
    delimiter, start, table = read_table_start(source, head)
    absent = dict.fromkeys(absent_words(source), "NaN")
    holds = [content_of([absent.get(cell, cell) for cell in cells]) for cells in table.values]
    for index, name in enumerate(table.names or ()):
        if name and holds[index] is Holds.NOTHING:
            holds[index] = Holds.NUMBERS  # how pandas writes a column of NaN
    columns = select_columns(source, table, holds)
    comments = partial(_comments, start, delimiter, columns)
    body = rows_below(source, start, delimiter, comments, keep_empty=True)
    rows = _rows(source, _without_empty_rows(body, columns), columns)
    return collect_table(source, columns, rows)


def _comments(start: TableStart, delimiter: str, columns: Selection, cells: Cells) -> np.ndarray:
    """An id may begin with # or %, as may a spreadsheet's error. A word may be just that."""
    is_row = cells.widths == start.width if delimiter == BLANKS else cells.widths <= start.width
    start_of_value = r"^[-+.\d\[#]" if columns.is_list else rf"{NUMBER}|^[\[#]"
    for index in columns.values[-2:]:
        value = cells.column(index)
        is_gap = (lengths(value) == 0) & (cells.counts == start.width) & (cells.widths > 1)
        is_row &= matches(value, start_of_value) | (is_gap & columns.allows_empty_cells)
    if delimiter != BLANKS or columns.id != 0:
        is_row &= ~matches(cells.lines.text, REMARK)
    return cells.marked & ~is_row


def _without_empty_rows(body: Iterator[Cells], columns: Selection) -> Iterator[Cells]:
    """Between unnamed vectors, a row of empty cells is one of NaN: later ids count on it."""
    gap, has_begun = None, False
    for cells in body:
        if cells.plain_width and len(cells) and not gap:
            has_begun = True
            yield cells
            continue
        filled = cells.widths > 0
        if columns.id is None and len(cells):
            hollow = ~filled & (cells.counts > 1) & (has_begun | (np.cumsum(filled) > 0))
            after = 0
            if gap is None and hollow.any():
                after = int(hollow.argmax())
                gap = cells.lines.error(after, "all its cells are empty. Fill or remove the row.")
            if gap and filled[after:].any():
                raise gap
            has_begun |= bool(filled.any())
        if filled.any():
            yield cells.select(filled)


def _rows(source: Source, body: Iterator[Cells], columns: Selection) -> Iterator[VectorRows]:
    holds = columns.holds
    remedy = f"{REMEDY} If its column holds text, name it in the `id` or `categories` option."
    parser = NumberParser(source, source.read_as["delimiter"], "the value", remedy)
    blank = [index for index, content in enumerate(holds) if content is Holds.NOTHING]
    used = len(holds) - sum(index > max(columns.values + columns.categories) for index in blank)
    width = 0

    def convert(cells: Cells) -> VectorRows:
        nonlocal width  # of a list, which the first block settles
        _check_widths(cells, used, len(holds), blank)
        if columns.is_list:
            text, width = split_lists(cells.column(columns.values[0]), cells.lines, width)
        else:
            text = cells.columns(columns.values) if columns.values else cells.values[:0]
        values = parse_numbers(source, parser, text, cells.lines, columns.allows_empty_cells)
        ids = None if columns.id is None else cells.column(columns.id)
        categories = list(map(cells.column, columns.categories))
        return VectorRows(
            cells.lines, ids, values.reshape(len(cells), len(text) // len(cells)), categories
        )

    return parser.map_blocks(convert, body, columns.values)


def _check_widths(cells: Cells, used: int, width: int, blank: list[int]) -> None:
    if (ragged := (cells.counts < used) | (cells.widths > width)).any():
        row = int(ragged.argmax())
        raise cells.lines.error(
            row,
            f"the table has {used} columns, and this row {cells.widths[row]}. Give every row the "
            "same number, and put quotes around an id that holds the delimiter.",
        )
    for index in blank:
        cells.lines.refuse(
            lengths(cells.column(index)) > 0,
            f"it fills column {index + 1}, which the first rows leave empty. Fill that column in "
            "every row, or in none.",
        )
