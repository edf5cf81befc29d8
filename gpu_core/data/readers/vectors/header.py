"""Whether the first row of a table of vectors names its columns."""

from gpu_core.data.readers.decimals import is_number
from gpu_core.data.readers.guess import names
from gpu_core.data.readers.guess.header import warn_of_guessed_header
from gpu_core.data.readers.guess.sample import (
    YEAR,
    Row,
    all_match,
    column,
    counts_rows,
    has_numbers,
)
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.vectors.columns import WHOLE, Holds, content_of


def is_header(source: Source, first: Row, body: list[Row]) -> bool:
    if not body:
        return not has_numbers(first.cells) and content_of(first.cells[-1:]) is not Holds.LISTS
    if not first.cells[0] and (counts_rows(first.cells[1:]) or counts_rows(column(body, 0))):
        return True  # a data frame's index has no heading
    holds = [content_of(column(body, index)) for index in range(len(first.cells))]
    valued = [index for index, it in enumerate(holds) if it in (Holds.NUMBERS, Holds.LISTS)]
    above = [first.cells[index] for index in valued]
    if not valued or (content_of(above) is Holds.TEXT and not has_numbers(above)):
        return True
    # What is left is a row of numbers, which a data frame's columns have for names by default.
    numbered = [index for index in valued if is_number(first.cells[index])]
    cells = [first.cells[index] for index in numbered]
    others = [cell for index, cell in enumerate(first.cells) if index not in numbered]
    if counts_rows(cells) or cells == ["0"]:
        if any(_names_the_ids(cell) for cell in others) or (cells[0] == "0" and len(cells) > 4):
            return True
        could_be_names = cells[0] == "0"
    else:
        could_be_names = len(cells) > 1 and all_match(YEAR, cells)
    if could_be_names and not any(all_match(WHOLE, column(body[:1], i)) for i in numbered):
        warn_of_guessed_header(source, first)
        return True
    return False


def _names_the_ids(cell: str) -> bool:
    return names.is_row_index(cell) or names.named("id", {0: cell}) is not None
