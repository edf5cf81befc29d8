"""A table's rows, without its titles, headers and comments."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.cells import BLANKS, Cells, read_cells
from gpu_core.data.readers.folders import cells_with_folders
from gpu_core.data.readers.guess import names
from gpu_core.data.readers.guess.sample import MOST_COLUMNS, REMARK, Row, all_numbers, column
from gpu_core.data.readers.guess.start import TableStart
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import joined, lengths, matches, read_blocks
from gpu_core.data.readers.values import NUMBER

_MEASURES = ("weight", "time")


def read_body(
    source: Source, start: TableStart, delimiter: str, columns: dict[str, int]
) -> Iterator[Cells]:
    comments = _Comments(source, start, delimiter, columns)
    # With no header to go by, numbers in rows of several lengths may be lists or decimal commas.
    exact = delimiter == BLANKS or (
        start.header is None and "weight" in columns and not source.picks
    )
    for cells in rows_below(source, start, delimiter, comments.find):
        if cells.plain_width != start.width:
            _check_widths(cells, start.width, exact)
        if cells.spans_lines:
            _refuse_swallowed_rows(cells, delimiter, columns)
        yield cells


def rows_below(
    source: Source,
    start: TableStart,
    delimiter: str,
    find_comments: Callable[[Cells], np.ndarray],
    keep_empty: bool = False,
) -> Iterator[Cells]:
    heading = start.header.cells[0] if start.header else None
    for cells in read_cells(joined(read_blocks(source)), delimiter, keep_empty, heading):
        if len(cells) and cells.lines.numbers[0] < start.first_line:
            cells = cells.select(cells.lines.numbers >= start.first_line)
        if start.header and start.width > len(start.header.cells):
            cells = cells_with_folders(cells, start.header.cells)
        if not cells.plain_width and cells.marked.any():
            cells = cells.select(~find_comments(cells))
        if not cells.plain_width and start.header:
            cells = cells.select(~_repeated_headers(source, cells, start.header.cells))
        if len(cells.lines.parts) > 1:
            _refuse_other_headers(source, cells, start.header)
        yield cells


class _Comments:
    """Tells comments from rows whose first id begins with # or %."""

    def __init__(
        self, source: Source, start: TableStart, delimiter: str, columns: dict[str, int]
    ) -> None:
        self._source = source
        self._start = start
        self._columns = columns
        self._has_blanks = delimiter == BLANKS
        self._later = [index for role, index in columns.items() if index and role not in _MEASURES]
        self._numeric = [index for index in self._later if all_numbers(column(start.body, index))]
        self._later_ids = [cell for index in self._later for cell in column(start.body, index)]
        self._ids = self._later_ids + column(start.body, 0)

    def find(self, cells: Cells) -> np.ndarray:
        fits = cells.marked & self._fits(cells)
        leading = cells.lines.numbers < self._start.body[0].number
        wordy = np.zeros(len(cells), bool)
        for index in self._numeric:
            wordy |= ~matches(cells.column(index), f"{NUMBER}|^[#%].")
        remarks = matches(cells.lines.text, REMARK) & ~_among(cells, [0], self._later_ids)
        # Between blanks, any comment of the right number of words splits like a row.
        rows = fits & ~remarks & ~(wordy & (leading | self._has_blanks))
        ambiguous = _among(cells, self._later, self._ids)
        if not self._has_blanks:
            ambiguous |= ~(leading & remarks)
        cells.lines.totals(
            self._source,
            fits & ~rows & ambiguous,
            "Left out lines that start with # or % as comments, though they split like rows ({}). "
            "Put an id that starts so in quotes.",
        )
        cells.lines.totals(
            self._source,
            rows,
            "Read lines that start with # or % as rows, because they split like rows ({}). A space "
            "after the mark makes a comment.",
        )
        return cells.marked & ~rows

    def _fits(self, cells: Cells) -> np.ndarray:
        width = self._start.width
        fits = cells.widths == width if self._has_blanks else cells.widths <= width
        for index in self._columns.values():
            fits &= lengths(cells.column(index)) > 0
        if "weight" in self._columns:
            fits &= matches(cells.column(self._columns["weight"]), NUMBER)
        return fits


def _among(cells: Cells, indices: list[int], ids: list[str]) -> np.ndarray:
    found = np.zeros(len(cells), bool)
    for index in indices:
        found |= pc.is_in(cells.column(index), pa.array(ids, pa.string())).to_numpy(False)
    return found


def _repeated_headers(source: Source, cells: Cells, header: list[str]) -> np.ndarray:
    repeated = np.ones(len(cells), bool)
    for index, name in enumerate(header):
        repeated &= pc.equal(cells.column(index), name).to_numpy(zero_copy_only=False)
        if not repeated.any():
            break
    message = "Left out repeats of the header ({})."
    cells.lines.totals(source, repeated & ~_leads_a_later_part(cells), message)
    return repeated


def _leads_a_later_part(cells: Cells) -> np.ndarray:
    numbers = cells.lines.numbers
    if len(cells.lines.parts) < 2:
        return np.zeros(len(numbers), bool)
    return np.isin(numbers, [first for first, _ in cells.lines.parts[1:]])


def _refuse_other_headers(source: Source, cells: Cells, header: Row | None) -> None:
    for row in np.flatnonzero(_leads_a_later_part(cells)).tolist():
        top = cells.row(row, MOST_COLUMNS)
        if names.names_every_role(top, source.kind) or (
            header and (set(top) & set(header.filled) or names.sounds_like_names(top, source.kind))
        ):
            raise cells.lines.error(
                row,
                "the first part has another header, or none. Give all parts the same columns, or "
                "pick some of them with the `member` option.",
            )


def _check_widths(cells: Cells, width: int, exact: bool) -> None:
    wrong = (cells.widths > width) | (exact & (cells.counts < width))
    if wrong.any():
        row = int(wrong.argmax())
        raise cells.lines.error(
            row,
            f"the table has {width} columns, and this row {cells.widths[row]}. Complete the row, "
            "or put quotes around a name that holds spaces or the delimiter. If each row lists "
            "all of a node's neighbours or labels, set the `format` option to `adjlist`, or to "
            "`metis` if the rows do not begin with their nodes.",
        )


def _refuse_swallowed_rows(cells: Cells, delimiter: str, columns: dict[str, int]) -> None:
    for index in columns.values():
        cells.lines.refuse(
            matches(cells.column(index), f"\n.*{re.escape(delimiter)}"),
            "a quoted name runs over several lines that look like rows. Close its quote.",
        )
