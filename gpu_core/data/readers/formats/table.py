"""Delimited text: plain edge lists, spreadsheets, SNAP, and Gephi's and Cytoscape's tables."""

import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.body import read_body
from gpu_core.data.readers.cells import Cells
from gpu_core.data.readers.guess import names
from gpu_core.data.readers.guess.columns import picked_column
from gpu_core.data.readers.guess.sample import Table
from gpu_core.data.readers.guess.start import read_table_start
from gpu_core.data.readers.naming import columns_of
from gpu_core.data.readers.rows import NODE_ROLES, NamedRows, RowParser, interleave
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import TextBlock, matches

_INTERACTION = r"^(?P<source>.+?) \((?P<relation>[^()]+)\) (?P<target>.+)$"


def read_table(source: Source, head: list[TextBlock]) -> Iterator[NamedRows]:
    delimiter, start, table = read_table_start(source, head)
    if (index := _interaction_column(source, table)) is not None:
        source.read_as["columns"] = {"interaction": table.title(index)}
        columns = _weight_beside_interaction(source, table)
        return _interactions(source, read_body(source, start, delimiter, columns), index, columns)
    columns = columns_of(source, table)
    body = read_body(source, start, delimiter, columns)
    return _rows(source, _noting_direction(source, table, body), columns)


def _rows(source: Source, body: Iterator[Cells], columns: dict[str, int]) -> Iterator[NamedRows]:
    parser, node_roles = RowParser(source), NODE_ROLES[source.kind]

    def convert(cells: Cells) -> NamedRows:
        if source.kind == "labels":  # an empty label is an unlabelled node, but this is damage
            cells.lines.refuse(
                cells.counts < 2, "the label is missing. Add it, or remove the line."
            )
        nodes = cells.columns([columns[role] for role in node_roles])
        others = {role: cells.column(at) for role, at in columns.items() if role not in node_roles}
        return parser.parse(cells.lines, nodes, others)

    numeric = [columns["weight"]] if "weight" in columns else []
    return parser.weights.map_blocks(convert, body, numeric)


def _noting_direction(source: Source, table: Table, body: Iterator[Cells]) -> Iterator[Cells]:
    """Gephi gives each edge's direction in the column `Type`."""
    index = next((i for i, name in table.headings.items() if name.lower() == "type"), None)
    declared = "" if index is None else table.values[index][0].lower()
    follows = source.kind == "graph" and source.options.directed is None
    follows &= declared in ("directed", "undirected")
    source.declares_directed = declared == "directed"
    for cells in body:
        if follows and index is not None:
            cells.lines.refuse(
                ~matches(cells.column(index), f"(?i)^(?:{declared})?$"),
                f"earlier edges are {declared} and this one is not. Set the `directed` option to "
                "read them all alike.",
            )
        yield cells


def _interaction_column(source: Source, table: Table) -> int | None:
    """Cytoscape's edge tables name an edge `A (interacts with) B`, and have no other ids."""
    options = source.options
    if source.kind not in ("graph", "triples") or options.source or options.head:
        return None
    if names.names_every_role(table.names or [], "graph"):
        return None
    for index, name in table.headings.items():
        if name.lower() in ("name", "shared name") and all(
            re.match(_INTERACTION, value) for value in table.values[index]
        ):
            return index
    return None


def _weight_beside_interaction(source: Source, table: Table) -> dict[str, int]:
    has_weights = source.kind == "graph" and "weight" in map(str.lower, table.names or [])
    if (pick := source.options.weight or ("weight" if has_weights else "none")) == "none":
        return {}
    index = picked_column(table, "weight", pick)
    source.read_as["columns"]["weight"] = table.title(index)
    return {"weight": index}


def _interactions(
    source: Source, body: Iterator[Cells], index: int, columns: dict[str, int]
) -> Iterator[NamedRows]:
    parser = RowParser(source)
    for cells in body:
        parts: pa.StructArray = pc.extract_regex(cells.column(index), _INTERACTION)
        cells.lines.refuse(
            parts.is_null().to_numpy(zero_copy_only=False),
            "the edge is not named like `A (interacts with) B`. Export the network as SIF.",
        )
        others = {role: cells.column(at) for role, at in columns.items()}
        nodes = interleave(parts.field("source"), parts.field("target"))
        yield parser.parse(cells.lines, nodes, others | {"relation": parts.field("relation")})
