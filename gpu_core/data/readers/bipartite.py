"""Graphs whose two columns are separate id spaces, such as users and items."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.columns import Mapped, SlicedColumn, chunks, slices
from gpu_core.data.node_types import with_prefix
from gpu_core.data.readers.guess import names
from gpu_core.data.readers.rows import Numbered
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.data.readers.text import lengths
from gpu_core.data.threads import map_ahead
from gpu_core.spec.errors import InputError

SIDES = ("left", "right")
_SAME_END = 0.95  # of the highest id


def separate_id_spaces(source: Source, numbered: Numbered) -> Numbered:
    """Give each column its own nodes, if asked to or if the header names two kinds of node.

    The left side's nodes come first.
    """
    asked = source.options.bipartite
    if asked is False or source.read_as.get("bipartite"):  # the format has separated them
        return numbered
    columns = source.read_as.get("columns", {})
    headings = [str(columns.get(role, "")) for role in ("source", "target")]
    declared = names.id_spaces(headings)
    ids, nodes = numbered.ids, numbered.nodes
    if not (asked or declared):
        is_two_items = len(names.all_named("item", dict(enumerate(headings)))) == 2
        is_two_items = is_two_items and names.are_rivals("item", headings)  # as in `paper,venue`
        if not (is_two_items or names.names_every_role(headings, "interactions")):
            _refuse_numbered_apart(numbered, headings, source.context.threads)
            return numbered
    in_column = find_in_columns(numbered, source.context.threads)
    if not (asked or declared):
        is_shared = in_column.all(axis=0)
        # Names such as `ann` and `mug` are apart already. Numbers may meet in any further row.
        if not (is_shared.any() or pc.all(pc.ascii_is_decimal(ids)).as_py()):
            return numbered
    if not asked:
        left, right = (excerpt(f"{space}:") for space in declared or SIDES)
        source.warn(
            f"The header names two kinds of node. To keep them apart, their ids start with {left} "
            f"and {right}." + " To recommend, use `kind=interactions`." * (not declared)
        )
    if declared:
        source.read_as["id_spaces"] = declared
    source.read_as["bipartite"] = True
    numbers = (np.cumsum(in_column, dtype=np.int32) - 1).reshape(2, -1)
    nodes = [Mapped(column, its.take) for column, its in zip(nodes, numbers, strict=True)]
    sides = map(with_prefix, declared or SIDES, map(ids.filter, in_column))
    return replace(numbered, ids=pa.concat_arrays(list(sides)), nodes=nodes)


def find_in_columns(numbered: Numbered, threads: int) -> np.ndarray:
    """bool[2, ids]: whether each id occurs in the left column, and in the right."""
    found = np.zeros((2, len(numbered.ids)), bool)

    def mark(side: int, column: SlicedColumn, rows: slice) -> None:
        numbers = column[rows]
        found[side][numbers[~found[side].take(numbers)]] = True  # cores share what is only read

    columns = (*enumerate(numbered.nodes), (0, numbered.lone_nodes))
    parts = ((side, column, rows) for side, column in columns for rows in slices(len(column)))
    list(map_ahead(lambda part: mark(*part), parts, threads, inline=2))
    return found


def _refuse_numbered_apart(numbered: Numbered, headings: list[str], threads: int) -> None:
    ids = numbered.ids
    if len(ids) < 50 or pc.ascii_is_decimal(ids).false_count or lengths(ids).max() > 9:
        return
    values = ids.cast(pa.int32()).to_numpy()
    # Mostly the first rows show already that both columns have the same end.
    if min(values[it].max() for it in next(_pairs(numbered))) > _SAME_END * values.max():
        return
    is_shared = (in_column := find_in_columns(numbered, threads)).all(axis=0)
    if is_shared.any() and _numbered_apart(numbered, values, in_column, headings):
        raise InputError(
            "Each column seems to be numbered by itself, and ids such as "
            f"{excerpt(ids[int(is_shared.argmax())].as_py())} are in both. Set "
            "`bipartite=true` if they are different things, or `bipartite=false` if they "
            "are one node. To recommend items to users, choose the kind `interactions`."
        )


def _numbered_apart(
    numbered: Numbered, values: np.ndarray, in_column: np.ndarray, headings: list[str]
) -> bool:
    """Whether each column counts from 0 or 1 to its own end, and some rows agree by chance."""
    ends = (in_column * values).max(axis=1)
    if (in_column.sum(axis=1) < 0.9 * ends).any() or ends.min() > _SAME_END * ends.max():
        return False
    if (loops := sum(np.count_nonzero(left == right) for left, right in _pairs(numbered))) < 2:
        return False
    counts, signs, is_sorted = np.zeros((2, len(values))), set[int](), True
    for left, right in _pairs(numbered):
        np.add.at(counts[0], left, 1)
        np.add.at(counts[1], right, 1)
        signs.update(np.unique(np.sign(values[left] - values[right])))
        is_sorted &= bool((np.diff(values[left]) >= 0).all())
    # An ordinary graph can have all of that. It may list each edge from its lower end, or have its
    # own loops, or be the first rows of a sorted list whose header says that these are edges.
    is_named = names.names_every_role(headings, "graph") or (
        names.paired(dict(enumerate(headings))) and not names.is_generic(headings[0])
    )
    is_by_chance = loops < 5 + 3 * counts[0] @ counts[1] / len(numbered)
    is_start = is_named and is_sorted and ends[0] < ends[1]
    return {-1, 1} <= signs and is_by_chance and not is_start


def _pairs(numbered: Numbered) -> Iterator[tuple[np.ndarray, ...]]:
    return zip(*map(chunks, numbered.nodes), strict=True)
