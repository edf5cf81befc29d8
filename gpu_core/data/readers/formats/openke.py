"""OpenKE: the number of triples, then `head tail relation` as numbers."""

import re
from collections.abc import Iterator

import numpy as np

from gpu_core.data.readers.cells import BLANKS, read_cells
from gpu_core.data.readers.lines import Lines
from gpu_core.data.readers.rows import Rows
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import Block, read_blocks

START = re.compile(rb"\s*\d+[ \t,;]*\n\s*\d+([ \t,;])\s*\d+[ \t,;]+\d+[ \t]*\n")


def read_openke(source: Source, head: list[Block]) -> Iterator[Rows]:
    start = START.match(head[0].data)
    found = start[1].decode() if start and not start[1].isspace() else BLANKS
    delimiter = source.options.delimiter or found
    columns = {"head": 1, "relation": 3, "tail": 2}
    source.read_as.update(delimiter=delimiter, header=False, columns=columns)
    return _rows(source, delimiter)


def _rows(source: Source, delimiter: str) -> Iterator[Rows]:
    count_line: Lines | None = None
    declared = found = 0
    for cells in read_cells(read_blocks(source), delimiter):
        if count_line is None and len(cells):
            count_line = cells.lines
            (count,) = cells.row(0, most=1)
            if cells.widths[0] != 1 or not re.fullmatch("[0-9]{1,18}", count):
                raise count_line.error(0, "an OpenKE file starts with its number of triples.")
            declared = int(count)
            cells = cells.select(np.arange(len(cells)) > 0)
        cells.lines.refuse(cells.widths != 3, "it is not `head tail relation`. Correct it.")
        found += len(cells)
        yield Rows(cells.lines, cells.columns([0, 1]), cells.column(2))
    if count_line is not None and found != declared:
        raise count_line.error(
            0, f"it declares {declared:,} triples, but {found:,} follow. Is the file complete?"
        )
