"""Whether the first row of a table of edges, triples or labels names its columns."""

import re

from gpu_core.data.readers.decimals import is_number
from gpu_core.data.readers.guess import names
from gpu_core.data.readers.guess.sample import Row, all_numbers, column, counts_rows, recurs
from gpu_core.data.readers.source import Source, excerpt


def warn_of_guessed_header(source: Source, row: Row) -> None:
    source.warn(
        f"Took line {row.number}, {excerpt(row.text)}, for the names of the columns. If it is "
        "data, set the `header` option to false."
    )


def is_header(source: Source, first: Row, body: list[Row]) -> bool:
    above_numbers = [
        cell
        for index, cell in enumerate(first.cells[:100])
        if cell and not is_number(cell) and all_numbers(column(body, index))
    ]
    is_recurring = recurs(first, body)
    if names.names_every_role(first.cells, source.kind):
        is_plain = not {"source", "src", "relation", "predicate"}.isdisjoint(
            map(str.lower, first.cells)
        )
        if is_recurring and not above_numbers and not is_plain:
            raise first.error(
                "these words could name the columns, but they also occur in the rows. Set the "
                "`header` option to true or false."
            )
        return True
    if not first.cells[0] and all(first.cells[1:]) and body and all(column(body, 0)):
        return len(first.cells) > 2  # a data frame's index has no heading

    if _numbers_the_columns(first, body) or any(map(names.is_measure, above_numbers)):
        guessed = True
    elif is_recurring or not body or any(map(is_number, first.cells)):
        guessed = False
    else:
        guessed = (
            bool(above_numbers)
            or _lacks_the_digits_of(first, body)
            or _alone_has_a_pair(first, body)
            or (names.sounds_like_names(first.cells, source.kind) and not _resembles(first, body))
        )
    if guessed:
        warn_of_guessed_header(source, first)
    return guessed


def _numbers_the_columns(first: Row, body: list[Row]) -> bool:
    """`0,1` above words, as pandas writes a frame whose columns have no names."""
    return (
        first.cells[0] == "0"
        and counts_rows(first.cells)
        and len(body) > 1
        and not any(is_number(cell) for row in body for cell in row.cells[:2])
    )


def _lacks_the_digits_of(first: Row, body: list[Row]) -> bool:
    """`donor,acceptor` above ids such as `P04637`."""
    return (
        len(body) > 2
        and not re.search(r"\d", first.text)
        and all(re.search(r"\d", cell) for row in body for cell in row.cells[:1] + row.filled[-1:])
    )


def _alone_has_a_pair(first: Row, body: list[Row]) -> bool:
    """`tree_a,tree_b` above plain words."""
    underscored = {index: cell for index, cell in enumerate(first.cells) if "_" in cell}
    return names.paired(underscored) is not None and not any("_" in row.text for row in body)


def _resembles(first: Row, body: list[Row]) -> bool:
    """`node1,node2` above `node3,node4`, or `u,v` above `x,y`."""

    def shape(cell: str) -> list[str]:
        return [word for word in names.words(cell) if len(word) > 1 and not word.isdigit()]

    return any(shape(cell) == shape(first.cells[0]) for row in body for cell in row.filled[:2])
