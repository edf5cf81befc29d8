"""Which character separates the cells."""

from gpu_core.data.readers.cells import BLANKS
from gpu_core.data.readers.decimals import is_number
from gpu_core.data.readers.guess import names
from gpu_core.data.readers.guess.sample import (
    Row,
    all_numbers,
    column,
    most_common,
    overlap,
    sample_rows,
    surely_rows,
)
from gpu_core.data.readers.options import DELIMITERS, DOUBLE_COLON
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import Block

_BY_PREFERENCE = ("\t", ";", "|", ",", DOUBLE_COLON, BLANKS)  # the earlier, the rarer inside a name
_NAMES = {mark: name for name, mark in DELIMITERS.items()} | {DOUBLE_COLON: "`::`"}


def find_delimiter(source: Source, head: list[Block]) -> str:
    if source.options.delimiter:
        return source.options.delimiter
    present = [mark for mark in _BY_PREFERENCE[:-1] if any(mark.encode() in b.data for b in head)]
    samples = {mark: surely_rows(sample_rows(head, mark)) for mark in (*present, BLANKS)}
    if _numbers_in_columns(samples[BLANKS]) and not _numbers_in_columns(samples.get("\t", [])):
        # Commas may be decimal marks here, and tabs may be mixed with spaces.
        return BLANKS
    if not _numbers_in_columns(samples.get(DOUBLE_COLON, [])[1:]):
        samples.pop(DOUBLE_COLON, None)
    usable = {mark: rows for mark, rows in samples.items() if _splits(rows, source.kind)}
    if not usable:
        return next(iter(samples))
    scores = {mark: _score(mark, rows, source.kind) for mark, rows in usable.items()}
    best, *rivals = (mark for mark in usable if scores[mark] == max(scores.values()))
    if rivals and rivals[0] != BLANKS and (best, rivals[0]) != (";", ","):
        source.warn(
            f"Cells were split at each {_NAMES[best]}, but each {_NAMES[rivals[0]]} would do as "
            "well. The `delimiter` option settles it."
        )
    return best


def _splits(rows: list[Row], kind: str) -> bool:
    """Most rows have several cells, apart from titles."""
    several = [len(row.filled) > 1 for row in rows]
    after_titles = several[several.index(True) :] if any(several[:20]) else [False]
    return _has_header(rows, kind) or (
        2 * sum(after_titles) >= len(after_titles) and 3 * sum(several) >= len(several) - 3
    )


def _has_header(rows: list[Row], kind: str) -> bool:
    return any(
        names.names_every_role(row.cells, kind) or "shared name" in row.cells for row in rows[:20]
    )


def _numbers_in_columns(rows: list[Row]) -> bool:
    return bool(rows) and all(
        len(row.cells) > 1 and row.cells[0].isdigit() and row.cells[1].isdigit() for row in rows
    )


def _share_of_numbers(rows: list[Row]) -> float:
    cells = [cell for row in rows for cell in row.filled]
    return sum(map(is_number, cells)) / max(len(cells), 1)


def _score(mark: str, rows: list[Row], kind: str) -> tuple[float, ...]:
    body = [row for row in rows if len(row.filled) > 1]
    width = most_common(len(row.cells) for row in body)
    enough = width >= len(names.ROLES[kind])
    even = enough and sum(len(row.cells) == width for row in body) >= 0.9 * len(rows)
    # Split at the wrong mark, the right one stays behind at the edge of a cell: `a, b`.
    clean = not any(cell[-1] in ",;|" for row in body[-5:] for cell in row.filled[:-1])
    recurring = overlap(column(body, 0), column(body, 2 if kind == "triples" else 1))
    weights = kind == "graph" and width == 3 and all_numbers(column(body, 2))
    return (
        _has_header(rows, kind),
        mark == "\t",
        enough,
        clean or mark != BLANKS,
        _share_of_numbers(body[-5:]) if kind == "vectors" else 0,
        even and recurring,
        even and weights and not any(set(",;|") & set(row.cells[1]) for row in body),
    )
