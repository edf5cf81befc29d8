"""word2vec's and fastText's text: the numbers of words and of dimensions, then a word a line."""

import re
from collections.abc import Iterator

from gpu_core.data.datasets import Vectors
from gpu_core.data.readers.cells import BLANKS, split_cells
from gpu_core.data.readers.decimals import NumberParser
from gpu_core.data.readers.source import Source, unreadable
from gpu_core.data.readers.text import Block, read_blocks, split_lines
from gpu_core.data.readers.vectors.collect import (
    REMEDY,
    VectorRows,
    check_lengths,
    check_shape,
    collect,
)

START = re.compile(rb"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*\n\s*([^\n]*)")


def looks_like_word2vec(start: bytes) -> bool:
    """With one dimension, it could as well be a table of two columns."""
    found = START.match(start)
    return found is not None and len(found[3].split()) == int(found[2]) + 1 > 2


def read_word2vec(source: Source, head: list[Block]) -> Vectors:
    first_line = head[0].data.lstrip().partition(b"\n")[0].decode()
    if not (found := START.match(head[0].data)):
        problem = "the numbers of words and of dimensions should come first. Leave out `format`."
        raise unreadable("line 1", first_line, problem)
    count, width = int(found[1]), int(found[2])
    check_shape(source, count, width)
    after = head[0].data.count(b"\n", 0, found.start(3))
    vectors = collect(source, _rows(source, after, width))
    if len(vectors.ids) != count:
        problem = (
            f"it declares {count:,} vectors, but {len(vectors.ids):,} follow. If the file is "
            "complete, correct or remove this line."
        )
        raise unreadable("line 1", first_line, problem)
    return vectors


def _rows(source: Source, after: int, width: int) -> Iterator[VectorRows]:
    """Quotes and comment marks are words like any other."""
    parser = NumberParser(source, BLANKS, "the value", REMEDY)
    for block in read_blocks(source):
        cells = split_cells(split_lines(block), BLANKS)
        if len(cells := cells.select((cells.widths > 0) & (cells.lines.numbers > after))):
            check_lengths(cells.lines, cells.widths - 1, width)
            values = parser.parse(cells.columns(range(1, width + 1)), cells.lines)
            yield VectorRows(cells.lines, cells.column(0), values.reshape(-1, width))
