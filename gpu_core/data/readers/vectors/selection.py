"""The columns that are read: those that the options pick, or else those that are guessed."""

from collections.abc import Sequence
from typing import NamedTuple

from gpu_core.data.readers.guess.columns import picked_column
from gpu_core.data.readers.guess.sample import Table
from gpu_core.data.readers.guess.vectors import (
    AS_GRAPH,
    Holds,
    guess_id,
    guess_list,
    is_feature,
    is_index,
)
from gpu_core.data.readers.source import Source
from gpu_core.spec.errors import InputError


class Selection(NamedTuple):
    table: Table
    id: int | None
    values: list[int]
    """Columns of numbers, or with `is_list` a single one of lists."""

    is_list: bool
    categories: list[int]
    unused: list[int]

    @property
    def allows_empty_cells(self) -> bool:
        """In a bare matrix, whose columns have numbers or no names, one is likelier a fault."""
        return not self.is_list and any(
            not name.isdigit() for name in self.table.names or () if name
        )


def select_columns(
    source: Source, table: Table, holds: Sequence[Holds], indexes: Sequence[int] = ()
) -> Selection:
    """`indexes` are the columns that the file declares as a data frame's index."""
    options = source.options
    filled = [index for index, content in enumerate(holds) if content is not Holds.NOTHING]
    if not filled:
        raise source.empty()
    indexes = [index for index in filled if index in indexes or is_index(table, index)]
    if options.id is None:
        id_ = guess_id(source, table, holds, indexes)
    else:
        id_ = None if options.id == "none" else picked_column(table, "id", options.id)
    spare = [index for index in filled if index != id_ and index not in indexes]
    picked = _picked(table, "columns", options.columns)
    categories = _picked(table, "categories", options.categories)
    wanted = picked or [index for index in spare if is_feature(table, holds[index], index)]

    def holding(content: Holds) -> list[int]:
        return [index for index in wanted if holds[index] is content and index not in categories]

    lists = holding(Holds.LISTS)
    if options.vector is not None:
        if (index := picked_column(table, "vector", options.vector)) not in lists:
            raise table.unclear(
                "the `vector` option picks a column that does not hold lists of numbers. Pick "
                "another, or leave it out to read all columns of numbers."
            )
        lists = [index]
    values = [guess_list(table, lists)] if lists else holding(Holds.NUMBERS)
    if picked or not lists:
        categories = sorted(categories + holding(Holds.TEXT))
    if not (values or categories):
        raise no_features(table)
    unused = sorted({*(picked or spare)} - {*values, *categories})
    return Selection(table, id_, values, bool(lists), categories, unused)


def no_features(table: Table) -> InputError:
    problem = "no column is left that holds numbers or categories."
    return table.unclear(f"{problem} Check the `delimiter` option. {AS_GRAPH}")


def _picked(table: Table, option: str, text: str | None) -> list[int]:
    picks = [text] if text in (table.names or ()) else (text or "").split(",")
    return sorted({picked_column(table, option, pick.strip()) for pick in picks if pick})
