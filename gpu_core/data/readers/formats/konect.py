"""KONECT: a first line such as `% sym unweighted`, then `source target [weight [time]]`."""

import re
from collections.abc import Iterator

import pyarrow.compute as pc

from gpu_core.data.readers.bipartite import SIDES, with_prefix
from gpu_core.data.readers.cells import BLANKS, read_cells
from gpu_core.data.readers.rows import Rows, interleave
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import Block, read_blocks
from gpu_core.data.readers.weights import WeightParser
from gpu_core.spec.errors import InputError

BANNER = re.compile(rb"\s*%[ \t]*(sym|asym|bip)\b[ \t]*(\w*)[ \t]*\n")


def read_konect(source: Source, head: list[Block]) -> Iterator[Rows]:
    banner = BANNER.match(head[0].data)
    if banner is None:
        raise InputError(
            "A KONECT file starts with a line such as `% sym unweighted`. Leave out the `format` "
            "option to read this one as a table."
        )
    structure, weighting = banner.groups()
    source.declares_directed = structure == b"asym"
    if structure == b"bip":
        source.read_as["bipartite"] = True
        source.warn(
            "The graph is bipartite, and each side is numbered from 1. To keep the sides apart, "
            "their ids start with `left:` and `right:`."
        )
    weight = source.options.weight or ("none" if weighting == b"unweighted" else "3")
    if weight not in ("3", "4", "none"):
        raise InputError("In a KONECT file, the `weight` option is 3, 4 or `none`.")
    source.read_as.update(delimiter=BLANKS, header=False, columns={"source": 1, "target": 2})
    column = None if weight == "none" else int(weight) - 1
    return _rows(source, structure == b"bip", column)


def _rows(source: Source, bipartite: bool, weight: int | None) -> Iterator[Rows]:
    parser = WeightParser(source)
    for cells in read_cells(read_blocks(source), BLANKS):
        cells = cells.select(~cells.marked)
        cells.lines.refuse(cells.widths < 2, "an edge needs two nodes. Complete or remove it.")
        ends = [cells.column(0), cells.column(1)]
        if bipartite:
            ends = list(map(with_prefix, SIDES, ends))
        weights = None
        if weight is not None and (cells.widths > weight).any():
            source.read_as["columns"]["weight"] = weight + 1
            text = cells.column(weight)
            weights = parser.parse(pc.if_else(pc.equal(text, ""), "1", text), cells.lines)
        yield Rows(cells.lines, interleave(*ends), weights=weights)
