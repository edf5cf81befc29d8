"""METIS: the numbers of nodes and edges, then on each line the neighbours of the next node."""

import re

import numpy as np
import pyarrow as pa

from gpu_core.data.readers.cells import BLANKS, split_cells
from gpu_core.data.readers.formats.matrices import check_shape, node_numbers
from gpu_core.data.readers.rows import EdgeWeights, Numbered
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import Block, read_blocks, split_lines
from gpu_core.data.readers.weights import WeightParser
from gpu_core.data.spool import SpooledColumns
from gpu_core.spec.errors import InputError

COUNTS = re.compile(
    rb"(?:%.*\n)*+ *(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+([01]{1,3})(?:[ \t]+(\d{1,3}))?)?[ \t]*\n"
)


def declared_shape(start: re.Match[bytes]) -> tuple[int, int, int, int]:
    """Nodes, edges, the cells that describe a line's own node, and the cells of each neighbour."""
    has_size, has_node_weights, has_weights = map(int, (start[3] or b"").zfill(3).decode())
    own = has_size + has_node_weights * int(start[4] or 1)
    return int(start[1]), int(start[2]), own, 1 + has_weights


def read_metis(source: Source, head: list[Block]) -> Numbered:
    if not (start := COUNTS.match(head[0].data)):
        raise InputError(
            "A METIS file starts with its numbers of nodes and edges. Leave out `format`."
        )
    count, edges, own, step = declared_shape(start)
    check_shape(source, count, count)
    ends, done, found = SpooledColumns(source.context, 2), 0, 0
    weights, parser = EdgeWeights(source), WeightParser(source)
    for block in read_blocks(source):
        cells = split_cells(split_lines(block), BLANKS, markers=True)
        cells = cells.select(~cells.marked & (cells.lines.numbers > start[0].count(b"\n")))
        nodes, done = done + np.arange(len(cells)), done + len(cells)
        cells.lines.refuse((nodes >= count) & (cells.widths > 0), f"METIS has {count:,} nodes.")
        cells.lines.refuse(np.maximum(cells.widths - own, 0) % step > 0, "a weight is missing.")
        row, listed = cells.from_column(own)
        row, firsts = row[::step], np.arange(0, len(row), step)
        lines = cells.lines.at(row, listed.take(firsts))
        pairs = np.stack([nodes[row], node_numbers(lines.text, lines, count)], 1, dtype=np.int32)
        found += len(pairs)
        # Each edge is listed from both of its ends.
        kept = (pairs[:, 0] <= pairs[:, 1]) | source.directed
        ends.add(pairs[kept])
        lines, values = lines.select(kept), None
        if step == 2 and source.options.weight != "none" and len(lines):
            values = parser.parse(listed.take(firsts[kept] + 1), lines)
        weights.add(lines, values)
    if found != 2 * edges:
        raise InputError(
            f"The METIS file declares {edges:,} edges, each listed from both ends, but has "
            f"{found:,} neighbours. Is the file complete?"
        )
    ids = pa.array(np.arange(1, count + 1)).cast(pa.large_string())
    return Numbered.of_edges(ids, ends, weights)
