"""A table's numbers and categories as one dataset."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.datasets import Vectors
from gpu_core.data.readers.guess.names import typed
from gpu_core.data.readers.guess.vectors import Holds
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.spelling import absent_spellings, refuse_dressed_numbers, whole_numbers
from gpu_core.data.readers.text import Lines, matches
from gpu_core.data.readers.values import NumberParser, is_number
from gpu_core.data.readers.vectors.categories import MOST_VALUES, encode, with_categories
from gpu_core.data.readers.vectors.collect import (
    NUMBERS_AT_ONCE,
    VectorRows,
    check_lengths,
    collect,
)
from gpu_core.data.readers.vectors.selection import Selection, no_features
from gpu_core.data.threads import map_ahead
from gpu_core.spec.counts import MAX_FEATURES

_AS_TAGS = (
    " If the lists are of tags, name their column in `categories`, and set `label_separator`."
)
_PLAIN = r"-?[0-9]+(?:\.[0-9]+)?"


def collect_table(source: Source, chosen: Selection, blocks: Iterable[VectorRows]) -> Vectors:
    texts: list[list[pa.Array]] = [[] for _ in chosen.categories]

    def compacted(block: VectorRows) -> VectorRows:
        block = _without_absent(source, chosen, block)
        coded = [text.cast(pa.large_string()).dictionary_encode() for text in block.categories]
        with np.errstate(over="ignore", invalid="ignore"):
            floats = block.values.astype(np.float32, copy=False)
        values = block.values if np.isinf(floats).any() else floats  # an error quotes the original
        return block._replace(values=values, categories=coded)

    def numbers() -> Iterator[VectorRows]:
        for block in map_ahead(compacted, blocks, size=lambda it: it.values.nbytes, inline=1):
            for pieces, coded in zip(texts, block.categories, strict=True):
                pieces.append(coded)
            yield block

    vectors = collect(source, numbers(), chosen.allows_empty_cells, whole_numbers)
    table, at = chosen.table, chosen.id
    if source.options.id is None and at is not None and chosen.holds[at] is Holds.NUMBERS:
        refuse_dressed_numbers(vectors.ids, "id", at + 1)
    titles = [typed(str(table.title(index)))[0] for index in range(len(table.values))]
    repeats = Counter(titles)
    names = [it if repeats[it] == 1 else f"{it} ({i + 1})" for i, it in enumerate(titles)]
    numeric = chosen.values
    if chosen.allows_empty_cells:
        vectors, numeric = _fill_empty_cells(source, chosen, vectors)
    if not chosen.is_list:
        vectors = replace(
            vectors, columns=pa.array([names[at] for at in numeric], pa.large_string())
        )

    most = min(MOST_VALUES, MAX_FEATURES // max(len(texts), 1))
    categories, size = {}, 0
    for index, pieces in zip(chosen.categories, texts, strict=True):
        separator = chosen.separators.get(index)
        if found := encode(source, table.describe([index]), pieces, most, separator):
            source.check_decompressed(size := size + found.places.nbytes)
            categories[index] = found
    if not (numeric or categories):
        raise no_features(table)
    _report(source, chosen, numeric, list(categories))
    return with_categories(vectors, {names[index]: each for index, each in categories.items()})


def absent_words(source: Source) -> list[str]:
    """Tables of features have two more by default."""
    return absent_spellings(source.options) + ["?", "n/a"] * (source.options.missing is None)


def parse_numbers(
    source: Source, parser: NumberParser, text: pa.Array, lines: Lines, allows_empty: bool
) -> np.ndarray:
    """An empty cell, or a word for one, becomes NaN."""
    if not len(text):
        return np.empty(0)
    absent = pa.array(["", *absent_words(source)])
    if not (allows_empty and (empty := pc.is_in(text, absent)).true_count):
        return parser.parse(text, lines)
    return np.where(empty, np.nan, parser.parse(pc.if_else(empty, "0", text), lines))


def split_lists(text: pa.Array, lines: Lines, width: int) -> tuple[pa.Array, int]:
    """The items of lists as Python, NumPy and JSON print them, or bare, and each list's length."""
    is_list = matches(text, r"(?s)^\[.*\]$|^[^\[\]]+$")
    lines.refuse(~is_list, "it has no whole list. Add it, or remove the row.")
    lists = pc.split_pattern_regex(pc.utf8_trim(text, "[] \n"), r"\s*,\s*|\s+")
    sizes = pc.list_value_length(lists).to_numpy()
    return lists.flatten(), check_lengths(lines, sizes, width, _AS_TAGS)


def _without_absent(source: Source, chosen: Selection, block: VectorRows) -> VectorRows:
    """Among names, only the `missing` option makes a word absent. A number is always an id."""
    absent, is_told = absent_words(source), source.options.missing is not None

    def blanked(text: pa.Array, spellings: list[str]) -> pa.Array:
        return pc.if_else(pc.is_in(text, pa.array(spellings, text.type)), "", text)

    if chosen.id is not None and (is_told or chosen.holds[chosen.id] is Holds.NUMBERS):
        block = block._replace(ids=blanked(block.ids, [it for it in absent if not is_number(it)]))
    if chosen.allows_empty_cells and (marks := [it for it in absent if re.fullmatch(_PLAIN, it)]):
        is_mark = np.isin(block.values, np.array(marks, block.values.dtype))
        block = block._replace(values=np.where(is_mark, np.nan, block.values))
    categories = [
        blanked(text, absent) if is_told or chosen.holds[index] is Holds.NUMBERS else text
        for index, text in zip(chosen.categories, block.categories, strict=True)
    ]
    return block._replace(categories=categories)


def _fill_empty_cells(
    source: Source, chosen: Selection, vectors: Vectors
) -> tuple[Vectors, list[int]]:
    """Put its column's mean in each empty cell. Also returns the columns that have any number."""
    values, step = vectors.values, max(NUMBERS_AT_ONCE // max(len(chosen.values), 1), 1)
    parts = [values[start : start + step] for start in range(0, len(values), step)]
    gaps = np.sum([*map_ahead(lambda part: np.isnan(part).sum(axis=0), parts, inline=1)], axis=0)
    if not gaps.any():
        return vectors, chosen.values
    sums = np.sum([np.nansum(part, axis=0, dtype=np.float64) for part in parts], axis=0)
    means = (sums / np.maximum(len(values) - gaps, 1)).astype(np.float32)
    for part in parts:
        np.copyto(part, means, where=np.isnan(part))
    columns, kept = np.array(chosen.values), gaps < len(values)
    if count := gaps[kept].sum():
        where = chosen.table.describe(columns[kept & (gaps > 0)].tolist())
        source.warn(f"Filled empty cells ({count:,}) with their column's mean, in {where}.")
    if not kept.all():
        source.warn(f"Left out empty columns: {chosen.table.describe(columns[~kept].tolist())}.")
        vectors = replace(vectors, values=np.ascontiguousarray(values[:, kept]))
    return vectors, columns[kept].tolist()


def _report(source: Source, chosen: Selection, numeric: list[int], categories: list[int]) -> None:
    title = chosen.table.title
    shown: dict[str, object] = {} if chosen.id is None else {"id": title(chosen.id)}
    if numeric:
        first, last = title(numeric[0]), title(numeric[-1])
        shown["vector"] = first if len(numeric) == 1 else f"{first} to {last}"
    if categories:
        shown["categories"] = ", ".join(str(title(index)) for index in categories)
    source.read_as["columns"] = shown
    if unused := sorted({*chosen.unused, *chosen.categories} - {*categories}):
        source.warn(
            f"Left out columns that seem to be no part of the vectors: "
            f"{chosen.table.describe(unused)}. The `id` option picks the column of ids, and "
            "`columns` and `categories` those of the features."
        )
