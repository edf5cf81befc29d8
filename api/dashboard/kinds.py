"""What a dropped file is likely to hold, by its name and first lines. The form shows the guess."""

import re

from pydantic import BaseModel, Field

from gpu_core.data.readers.guess import names
from gpu_core.data.readers.options import Kind
from gpu_core.spec.fields import Section

_KIND_OF_ENDING: dict[str, Kind] = {
    "npy|vec|bin": "vectors",
    "nt|nq|ttl|trig|n3|rdf|owl|jsonld": "triples",
}
_MOST_COLUMNS = 50
_TIME = r"\d{4}-\d\d-\d\d.*|(?:[3-9]\d{8}|1\d{9})(?:\d{3})?(?:\.\d*)?"


class FileStart(Section):
    name: str = Field(max_length=255)
    text: str = Field(max_length=4096)


class Guess(BaseModel, use_attribute_docstrings=True):
    kind: Kind
    types: list[str] = []
    """The types of a table's two columns, if its headings seem to name them."""


def guess(start: FileStart) -> Guess:
    for endings, kind in _KIND_OF_ENDING.items():
        if re.search(rf"(?i)\.(?:{endings})(?:\.\w+)?$", start.name):
            return Guess(kind=kind)
    lines = (line for line in start.text.splitlines() if line.strip() and line[0] not in "#%")
    rows = [*map(_cells, lines)]
    rows += [[]] * (2 - len(rows))
    return Guess(kind=_kind_of(rows, start.name), types=_types_in(*rows[:2]))


def _cells(line: str) -> list[str]:
    mark = "\t" if "\t" in line else names.MARK  # between tabs, other marks are parts of ids
    cells = re.split(mark, line) if re.search(mark, line) else line.split()
    return [cell.strip(' "') for cell in cells[:_MOST_COLUMNS]]


def _kind_of(rows: list[list[str]], name: str) -> Kind:
    first = rows[0]

    def is_named(kind: Kind) -> bool:
        return names.names_every_role(first, kind)

    # A list of edges may have a column such as `type` too, so only the plainest words count.
    if is_named("triples") and {"relation", "predicate"} & set(map(names.compact, first)):
        return "triples"
    if is_named("graph") or names.paired(dict(enumerate(first))):
        return "graph"
    if is_named("interactions") or _are_events(first) or "rating" in name.lower():
        return "interactions"
    if is_named("labels") and len(first) == 2:
        return "labels"
    if _are_triples(rows) or "triple" in name.lower():
        return "triples"
    return "vectors" if _are_features(first, rows[1]) else "graph"


def _are_events(first: list[str]) -> bool:
    """No other kind has a use for times or ratings."""
    if len(first) in (3, 4) and re.fullmatch(_TIME, first[-1]):
        return True
    is_of_events = any(names.says("time", it) or names.compact(it) == "rating" for it in first)
    return is_of_events and any(
        names.all_named(it, dict(enumerate(first))) for it in ("user", "item")
    )


def _are_triples(rows: list[list[str]]) -> bool:
    """Three columns, with a few words in the middle one that are in neither of the others."""
    if any(len(row) != 3 for row in rows[:-1]):  # the last one may be cut short
        return False
    heads, relations, tails = map(set, zip(*(row for row in rows if len(row) == 3), strict=True))
    are_words = not any(map(_is_number, relations))
    are_alike = all(map(_is_number, heads)) == all(map(_is_number, tails))
    return (
        are_words and are_alike and len(relations) < len(tails) and not relations & (heads | tails)
    )


def _are_features(first: list[str], second: list[str]) -> bool:
    """Several columns beside one of ids, or a long row of numbers that are not all whole."""
    if len(first) > 2 and names.compact(first[0]) == "id":
        return True
    numbers = second[1:]
    return len(numbers) > 3 and all(map(_is_number, numbers)) and "." in "".join(numbers)


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?", cell) is not None


def _types_in(first: list[str], second: list[str]) -> list[str]:
    if len(first) < 2 or names.names_every_role(first, "graph"):
        return []
    types = [re.sub(r"(?:[ _-]id|Id|_?ID)$", "", heading) for heading in first[:2]]
    is_above_numbers = bool(second) and all(map(str.isdecimal, second[:2]))
    is_header = is_above_numbers or names.sounds_like_names(first[:2], "graph")
    return types if is_header and all(map(str.isalpha, types)) else []
