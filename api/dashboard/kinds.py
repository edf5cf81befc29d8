"""What a dropped file is likely to hold, by its name and first lines. The form shows the guess."""

import re

from pydantic import BaseModel, Field

from gpu_core.data.readers.guess import names
from gpu_core.data.readers.options import Kind
from gpu_core.spec.fields import Section

_KIND_OF_ENDING: dict[str, Kind] = {
    "npy|vec": "vectors",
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
    first, second = (_cells(next(lines, "")) for _ in range(2))
    return Guess(kind=_kind_of(first, start.name), types=_types_in(first, second))


def _cells(line: str) -> list[str]:
    cells = re.split(names.MARK, line) if re.search(names.MARK, line) else line.split()
    return [cell.strip(' "') for cell in cells[:_MOST_COLUMNS]]


def _kind_of(row: list[str], name: str) -> Kind:
    def is_named(kind: Kind) -> bool:
        return names.names_every_role(row, kind)

    # A list of edges may have a column such as `type` too, so only the plainest words count.
    if is_named("triples") and {"relation", "predicate"} & set(map(names.compact, row)):
        return "triples"
    if is_named("graph"):
        return "graph"
    # No other kind has a use for times.
    has_time = len(row) in (3, 4) and re.fullmatch(_TIME, row[-1])
    if is_named("interactions") or has_time or "rating" in name.lower():
        return "interactions"
    return "labels" if is_named("labels") and len(row) == 2 else "graph"


def _types_in(first: list[str], second: list[str]) -> list[str]:
    if len(first) < 2 or names.names_every_role(first, "graph"):
        return []
    types = [re.sub(r"(?:[ _-]id|Id|_?ID)$", "", heading) for heading in first[:2]]
    is_above_numbers = bool(second) and all(map(str.isdecimal, second[:2]))
    is_header = is_above_numbers or names.sounds_like_names(first[:2], "graph")
    return types if is_header and all(map(str.isalpha, types)) else []
