"""What the first rows of delimited text say about all of it."""

from gpu_core.readers.source import Source, excerpt
from gpu_core.readers.tables.delimiter import find_delimiter
from gpu_core.readers.tables.header import HeaderTest, Start, find_start
from gpu_core.readers.tables.sample import Table, column, sample_rows
from gpu_core.readers.text import Block


def read_table_head(
    source: Source, head: list[Block], is_header: HeaderTest
) -> tuple[str, Start, Table]:
    """The delimiter, where the rows start, and a sample of the columns."""
    delimiter = find_delimiter(source, head)
    start = find_start(source, sample_rows(head, delimiter), delimiter, is_header)
    source.read_as.update(delimiter=delimiter, header=start.header is not None)
    if not start.body:
        raise source.empty()
    first = start.body[0]
    table = Table(
        start.header.cells if start.header else None,
        [column(start.body, index) for index in range(start.width)],
        f"line {first.number}, {excerpt(first.text)}",
    )
    return delimiter, start, table
