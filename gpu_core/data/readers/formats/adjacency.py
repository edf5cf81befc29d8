"""Rows that list many edges: `node neighbour...`, and Cytoscape's SIF, `node relation node...`."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from gpu_core.data.readers.cells import BLANKS, Cells, read_cells
from gpu_core.data.readers.lines import Lines, lengths, matches
from gpu_core.data.readers.rows import Numbered, Rows, check_name_lengths, interleave, number_rows
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.tables.sample import REMARK, all_numbers, sample_rows, surely_rows
from gpu_core.data.readers.text import Block, read_blocks

NETWORKX_BANNER = re.compile(rb"#.*\n# GMT .*\n#.*\n")


def read_adjacency_list(source: Source, head: list[Block]) -> Numbered:
    return number_rows(source, _rows(source, _lists(source, head, "\t;|,"), first_listed=1))


def read_sif(source: Source, head: list[Block]) -> Numbered:
    return number_rows(source, _rows(source, _lists(source, head, "\t"), first_listed=2))


def looks_like_adjacency_list(head: list[Block]) -> bool:
    """Rows of many lengths, each led by another node, and listing nodes that lead rows."""
    rows = [row.cells for row in surely_rows(sample_rows(head[:1], BLANKS))]
    leaders = {cells[0] for cells in rows}
    listed = {cell for cells in rows for cell in cells[1:]}
    return (
        len({len(cells) for cells in rows}) > 2
        and len(leaders) == len(rows)
        and (listed <= leaders or (len(rows) > 20 and all(map(str.isdigit, leaders | listed))))
    )


def _lists(source: Source, head: list[Block], marks: str) -> Iterator[Cells]:
    banner = NETWORKX_BANNER.match(head[0].data)
    first_line = 4 if banner else 1
    rows = [row for row in surely_rows(sample_rows(head, BLANKS)) if row.number >= first_line]
    delimiter = source.options.delimiter or next(
        (mark for mark in marks if _separates(mark, [row.text for row in rows])), BLANKS
    )
    source.read_as.update(delimiter=delimiter, header=bool(source.options.header))
    if source.options.header and rows:
        first_line = rows.pop(0).number + 1
    numeric = all_numbers(cell for row in rows for cell in row.cells)
    colons = bool(rows) and all(row.cells[0].endswith(":") for row in rows)
    for cells in read_cells(read_blocks(source), delimiter):
        comments = cells.marked if numeric else matches(cells.lines.text, REMARK)
        cells = cells.select(~comments & (cells.lines.numbers >= first_line))
        cells.lines.totals(source, cells.marked, "Read lines that start with # or % as rows ({}).")
        cells.lines.refuse(
            matches(cells.lines.text, r"[ \t,;|]\{(?:'.*)?\}\s*$"),
            "an adjacency list has no attributes. Write the graph as an edge list.",
        )
        yield replace(cells, values=pc.ascii_rtrim(cells.values, ":")) if colons else cells


def _separates(mark: str, lines: list[str]) -> bool:
    """Spaces separate too if they follow a tab in lines of numbers, as in `1<tab>2 3 4`."""
    if all(re.fullmatch(r"[\d\s]*", line) for line in lines):
        return False
    return 2 * sum(mark in line for line in lines) >= max(sum(" " in line for line in lines), 1)


def _rows(source: Source, lists: Iterator[Cells], first_listed: int) -> Iterator[Rows]:
    for cells in lists:
        if first_listed == 2:
            cells.lines.refuse(cells.widths == 2, "the relation has no target. Add one.")
        counts = np.maximum(cells.widths - first_listed, 0)
        row = np.repeat(np.arange(len(cells)), counts)
        within = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
        listed = cells.values.take(cells.starts[row] + first_listed + within)
        filled = lengths(listed) > 0
        row, listed = row[filled], listed.filter(filled)

        leaders = cells.column(0)
        check_name_lengths(source, cells.lines, lengths(leaders))
        owners = leaders.cast("large_string").take(row)
        listed = listed.cast("large_string")
        lines = Lines(owners, cells.lines.numbers[row])
        if source.kind in ("interactions", "labels"):
            yield Rows(lines, owners, listed)
        else:
            relations = cells.column(1).take(row) if source.kind == "triples" else None
            lone = leaders.filter((counts == 0) & (lengths(leaders) > 0))
            yield Rows(lines, interleave(owners, listed), relations, lone_nodes=lone)
