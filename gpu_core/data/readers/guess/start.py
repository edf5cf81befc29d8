"""Where the rows of delimited text start, below its titles, comments and header."""

import re
from dataclasses import dataclass, replace
from itertools import product, takewhile
from statistics import mode

from gpu_core.data.readers.cells import BLANKS
from gpu_core.data.readers.folders import folder_columns
from gpu_core.data.readers.guess import names
from gpu_core.data.readers.guess.delimiter import find_delimiter
from gpu_core.data.readers.guess.header import is_header
from gpu_core.data.readers.guess.sample import (
    MOST_COLUMNS,
    MOST_TITLES,
    Row,
    Table,
    all_numbers,
    column,
    counts_rows,
    recurs,
    sample_rows,
    surely_rows,
)
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import TextBlock
from gpu_core.data.readers.values import is_number

_RULE = r"[ \t,;|:+]*+(?:[-=]{2,}+[ \t,;|:+]*+)+"  # Markdown and SQL shells underline the header


@dataclass(frozen=True)
class TableStart:
    header: Row | None
    body: list[Row]
    """Sampled rows after the titles and the header, without those that may be comments."""

    first_line: int
    """Lines before this one are titles, the header or comments."""

    width: int


def read_table_start(source: Source, head: list[TextBlock]) -> tuple[str, TableStart, Table]:
    """The delimiter, where the rows start, and a sample of the columns."""
    delimiter = find_delimiter(source, head)
    start = _find_start(source, sample_rows(head, delimiter), delimiter)
    source.read_as.update(delimiter=delimiter, header=start.header is not None)
    if not start.body:
        raise source.empty()
    values = [column(start.body, index) for index in range(start.width)]
    if headings := start.header.cells if start.header else None:
        added = folder_columns(headings, [row.number for row in start.body], head[0].parts)
        headings, values = [*headings, *added], values + [it.to_pylist() for it in added.values()]
    source.note_headings(headings or [""] * len(values))
    return delimiter, replace(start, width=len(values)), Table(headings, values, str(start.body[0]))


def _find_start(source: Source, sample: list[Row], delimiter: str) -> TableStart:
    if not (plain := surely_rows(sample)):
        raise source.empty()
    width = mode([len(row.cells) for row in plain if len(row.filled) > 1] or [0])
    if not width:
        remedy = "If another character separates the cells, set the `delimiter` option."
        if delimiter in plain[0].filled[0] and plain[0].text.startswith('"'):
            remedy = "Remove the quotes around each whole line."
        raise plain[0].error(f"it has one column, and more are needed. {remedy}")
    if width > MOST_COLUMNS:
        remedy = "Use .npy or Parquet." if source.kind == "vectors" else "Set `format=adjlist`."
        raise plain[-1].error(f"rows have over {MOST_COLUMNS:,} cells. {remedy}")
    if titles := plain[: _count_titles(source, plain)]:
        source.warn(f"Left out the rows above the table ({len(titles)}), from {titles[0]}.")
    first_line = titles[-1].number + 1 if titles else 1
    body = plain[len(titles) :]
    before = [row for row in sample if first_line <= row.number < body[0].number]

    if not (header := _header_in_comment(source, before, body, delimiter, width)):
        others = [row for row in body if set(row.cells) != set(body[0].cells)]
        is_told = source.options.header or source.picks_by_name
        if source.options.header is False or not (is_told or is_header(source, body[0], others)):
            return TableStart(None, body, first_line, width)
        header, body = body[0], body[1:]
    leaders = column(body, 0)
    is_named_by_row = counts_rows(leaders) or leaders == header.cells[: len(leaders)]
    if len(header.cells) == width - 1 and is_named_by_row:
        header = replace(header, cells=["", *header.cells])  # R gives row names no heading
    body = surely_rows(
        [row for row in sample if row.number > header.number and row.cells != header.cells]
    )
    last = body.pop(0) if body and re.fullmatch(_RULE, body[0].text) else header
    return TableStart(header, body, last.number + 1, len(header.cells))


def _count_titles(source: Source, rows: list[Row]) -> int:
    """Titles are the rows above a header, or else those that do not fit the table's shape."""
    for index, row in enumerate(rows[: MOST_TITLES * (source.options.header is not False)]):
        if names.names_every_role(row.cells, source.kind):
            wide = [it for it in rows[: index + 1] if len(it.filled) >= len(row.filled)]
            if len(wide) == 1 or (len(wide) < 5 and not any(recurs(it, rows) for it in wide)):
                return index
    usual = mode(len(row.filled) for row in rows[::-1] if len(row.filled) > 1)
    is_numbered = all_numbers(column(rows[len(rows) // 2 :], 0))

    def is_title(index: int) -> bool:
        row, *later = rows[index:]
        pieces = re.split(r"[\s,;|]+", row.text)  # a row with another delimiter is no title
        is_new = not recurs(replace(row, cells=row.cells + pieces * (len(pieces) == usual)), later)
        if len(row.filled) == 1:
            return len(row.cells) == 1 if is_number(row.filled[0]) else is_new
        fits = usual <= len(row.filled) and len(row.cells) in (usual, len(later[0].cells))
        is_prose = ", " in row.text and ", " not in later[-1].text
        is_wordy = is_numbered and row.cells[0] != "" and not is_number(row.cells[0])
        is_apart = is_new and later[0].number > row.number + 1
        return (is_apart and is_prose) or (not fits and (is_apart or is_wordy))

    count = len(list(takewhile(is_title, range(min(len(rows) - 1, MOST_TITLES)))))
    return count if 2 * count <= len(rows) else 0  # or it is one column with the odd delimiter


def _header_in_comment(
    source: Source, comments: list[Row], body: list[Row], delimiter: str, width: int
) -> Row | None:
    """Names in a comment above the rows, as in `# FromNodeId  ToNodeId`."""
    if source.options.header is False or names.names_every_role(body[0].cells, source.kind):
        return None
    for row, mark in product(reversed(comments[-3:]), (delimiter.strip(BLANKS) or None, None)):
        cells = [cell.strip() for cell in row.text.lstrip("#% ").split(mark)]
        if len(cells) != width or any(cell[:1] == "#" or is_number(cell) for cell in cells):
            continue  # it may be a row of tags, or the vector of `#`
        header = replace(row, cells=cells)
        is_likely = names.sounds_like_names(cells, source.kind) and not recurs(header, body)
        is_told = source.options.header and not row.is_remark
        if is_likely or is_told or names.names_every_role(cells, source.kind):
            return header
    return None
