"""NetworkX edge lists: `source target {'weight': 2.0}`."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow.compute as pc

from gpu_core.data.readers.cells import split_cells
from gpu_core.data.readers.lines import matches
from gpu_core.data.readers.rows import Numbered, Rows, number_rows
from gpu_core.data.readers.source import Source, excerpt
from gpu_core.data.readers.text import Block, read_blocks, split_lines
from gpu_core.data.readers.weights import WeightParser
from gpu_core.spec.errors import InputError

FIRST_EDGE = re.compile(rb"(?:[ \t]*+(?:#[^\n{]*+)?\n)*+[^\n{]*([ \t,;|])\{(?:'[^\n]*)?\}[ \t]*\n")


def read_networkx(source: Source, head: list[Block]) -> Numbered:
    first = FIRST_EDGE.match(head[0].data)
    delimiter = source.options.delimiter or (first[1].decode() if first else " ")
    source.read_as.update(delimiter=delimiter, header=False, columns={"source": 1, "target": 2})
    key = source.options.weight or "weight"
    numbered = number_rows(source, _rows(source, delimiter, None if key == "none" else key))
    if numbered.edge_weights.in_file:
        source.read_as["columns"]["weight"] = key
    elif key != "none" and source.options.weight:
        raise InputError(f"No edge has the attribute {excerpt(key)}. Check the `weight` option.")
    return numbered


def _rows(source: Source, delimiter: str, key: str | None) -> Iterator[Rows]:
    parser = WeightParser(source)
    for block in read_blocks(source):
        lines = split_lines(block)
        lines = lines.select(~matches(lines.text, r"^\s*(?:#(?: .*|[^{]*))?$"))
        halves = pc.split_pattern(lines.text, "{", max_splits=1)
        edges = split_cells(replace(lines, text=pc.list_element(halves, 0)), delimiter)
        lines.refuse(
            (edges.widths != 2) | ~matches(lines.text, r"^[^{]*(?:\{.*\}\s*)?$"),
            "it is not two nodes and their attributes. If names have spaces, write the file with "
            "a tab as its delimiter.",
        )
        weights = None
        if key is not None:
            attribute = (
                rf"""[{{,] *['"]{re.escape(key)}['"]: *(?:np\.\w+\()?'?(?P<value>[^,)}}']*)"""
            )
            text = pc.struct_field(pc.extract_regex(lines.text, attribute), "value")
            if text.null_count < len(text):
                weights = parser.parse(text.fill_null("1"), lines)
            lines.totals(
                source,
                text.is_null().to_numpy(zero_copy_only=False) & matches(lines.text, r"\{\s*[^\s}]"),
                "Gave weight 1 to edges whose attributes have no weight ({}). The `weight` option "
                "names another attribute.",
            )
        yield Rows(lines, edges.columns([0, 1]), weights=weights)
