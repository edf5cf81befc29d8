"""Which column of a table has the ids, and which have the numbers."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from gpu_core.data.readers.guess import names
from gpu_core.data.readers.guess.columns import picked_column
from gpu_core.data.readers.guess.sample import Table, all_match, counts_rows, has_numbers
from gpu_core.data.readers.source import Source

WHOLE = r"-?\d+"

_LIST = r"\[\s*[-+.\d]"
_AROUND_NUMBERS = "\u2212-()%$€£ "
_AS_GRAPH = "If it is a graph, choose the kind `graph`."
_CLASS_NAMES = {"label", "labels", "class", "target", "cluster", "category"}


class Holds(Enum):
    NUMBERS = auto()
    LISTS = auto()
    TEXT = auto()
    OTHER = auto()
    NOTHING = auto()


class Columns(NamedTuple):
    id: int | None
    values: list[int]
    """Columns of numbers, or a single one of lists."""


def content_of(cells: Sequence[str]) -> Holds:
    """By the majority, so that a damaged cell is reported and does not cost its column."""
    filled = [cell for cell in cells if cell]
    if not filled:
        return Holds.NOTHING
    if 2 * sum(re.match(_LIST, cell) is not None for cell in filled) > len(filled):
        return Holds.LISTS
    numbers = sum(has_numbers([cell.strip(_AROUND_NUMBERS)]) for cell in filled)
    return Holds.NUMBERS if 2 * numbers >= len(filled) else Holds.TEXT


def choose_columns(
    source: Source, table: Table, holds: Sequence[Holds], indexes: Sequence[int] = ()
) -> Columns:
    """`indexes` are the columns that the file declares as a data frame's index."""
    filled = [index for index, content in enumerate(holds) if content is not Holds.NOTHING]
    if not filled:
        raise source.empty()
    indexes = [index for index in filled if index in indexes or _is_index(table, index)]
    pick = source.options.id
    if pick is None:
        _check_not_edges(source, table)
        if (id_ := _named_id(table, holds)) is None:
            id_ = indexes[0] if indexes else _unnamed_id(source, table, holds, filled)
    else:
        id_ = None if pick == "none" else picked_column(table, "id", pick)
    spare = [index for index in filled if index != id_ and index not in indexes]
    values = _lists(source, table, [index for index in spare if holds[index] is Holds.LISTS]) or [
        index for index in spare if holds[index] is Holds.NUMBERS and not _is_tag(table, index)
    ]
    if not values:
        raise table.unclear(
            f"no column is left that holds numbers. Check the `delimiter` option. {_AS_GRAPH}"
        )
    first, last = table.title(values[0]), table.title(values[-1])
    source.read_as["columns"] = {
        **({} if id_ is None else {"id": table.title(id_)}),
        "vector": first if len(values) == 1 else f"{first} to {last}",
    }
    if unused := sorted(set(spare) - set(values)):
        source.warn(
            f"Left out columns that seem to be no part of the vectors: {table.describe(unused)}. "
            "The `id` option picks the column of ids."
        )
    return Columns(id_, values)


def _check_not_edges(source: Source, table: Table) -> None:
    if names.names_every_role(table.names or [], "graph") and len(table.values) <= 4:
        raise table.unclear(
            f"its columns are named like an edge list's. {_AS_GRAPH} Otherwise set the `id` option."
        )
    ends = table.values[:2]
    if not table.headings and len(table.values) <= 3 and all(all_match(r"\d+", it) for it in ends):
        source.warn(f"Read each row as a vector, though it could be an edge. {_AS_GRAPH}")


def _is_index(table: Table, index: int) -> bool:
    """A data frame's. Elsewhere than first, a column without a heading is not."""
    return bool(
        table.names
        and (index == 0 or table.names[index])
        and names.is_row_index(table.names[index])
    )


def _is_tag(table: Table, index: int) -> bool:
    """Whole numbers that name a row or its class would distort the distances."""
    name = table.headings.get(index, "")
    is_named_so = name.lower() in _CLASS_NAMES or names.words(name)[-1:] == ["id"]
    return is_named_so and all_match(WHOLE, table.values[index])


def _named_id(table: Table, holds: Sequence[Holds]) -> int | None:
    headings = {
        index: name
        for index, name in table.headings.items()
        if holds[index] is Holds.TEXT or all_match(WHOLE, table.values[index])
    }
    return names.named("id", headings)


def _unnamed_id(
    source: Source, table: Table, holds: Sequence[Holds], filled: list[int]
) -> int | None:
    first, *others = filled
    if holds[first] is Holds.TEXT and table.headings.get(first, "").lower() not in _CLASS_NAMES:
        return first
    for index in filled:
        if holds[index] is Holds.TEXT and len(set(table.values[index])) == len(table.values[index]):
            return index
    if _is_tag(table, first) and table.headings[first].lower() not in _CLASS_NAMES:
        return first
    sample = table.values[first]
    if table.names or not others or not all_match(WHOLE, sample):
        return None
    # A program that writes fractions in all other columns would write them in this one too.
    stands_out = not any(all_match(WHOLE, table.values[index]) for index in others)
    if not (stands_out or (counts_rows(sample) and len(sample) > 2)):
        return None
    if 10 * len(set(sample)) < 9 * len(sample):
        source.warn(f"Read column {first + 1} as part of the vectors, because its values repeat.")
        return None
    source.warn(
        f"Took column {first + 1} for the ids. If it is part of the vectors, set the `id` option "
        "to `none`."
    )
    return first


def _lists(source: Source, table: Table, lists: list[int]) -> list[int]:
    if source.options.vector is not None:
        if (index := picked_column(table, "vector", source.options.vector)) not in lists:
            raise table.unclear(
                "the `vector` option picks a column that does not hold lists of numbers. Pick "
                "another, or leave it out to read all columns of numbers."
            )
        return [index]
    if len(lists) < 2:
        return lists
    named = names.named("vector", {index: str(table.title(index)) for index in lists})
    if named is None:
        raise table.unclear(
            f"the columns {table.describe(lists)} all hold lists. Set the `vector` option to one."
        )
    return [named]
