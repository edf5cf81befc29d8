"""Formats that declare nothing, and show only in the lengths of their rows."""

from gpu_core.data.readers.cells import BLANKS
from gpu_core.data.readers.formats import metis
from gpu_core.data.readers.guess.delimiter import find_delimiter
from gpu_core.data.readers.guess.sample import sample_rows, surely_rows
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.text import Block


def format_by_shape(source: Source, head: list[Block]) -> str:
    if source.kind == "graph" and _is_metis(head[0].data):
        return "metis"
    if source.kind not in ("graph", "interactions", "labels"):
        return "table"
    mark = find_delimiter(source, head) if source.kind == "labels" else BLANKS
    rows = [row.filled for row in surely_rows(sample_rows(head[:1], mark))]
    widths, leaders = set(map(len, rows)), {cells[0] for cells in rows}
    listed = {cell for cells in rows for cell in cells[1:]}
    is_numbered = all(map(str.isdigit, leaders | listed))
    if source.kind != "labels":
        is_list = len(widths) > 2 and (listed <= leaders or (len(rows) > 20 and is_numbered))
    elif widths == {1} and len(leaders) < len(rows):
        return "lines"
    else:
        seconds = {cells[1] for cells in rows if len(cells) > 1}
        is_list = len(widths - {1}) > 1 and (is_numbered or listed == seconds)
    if not is_list or len(leaders) < len(rows):
        return "table"
    source.warn(
        "Read each row as an id and a list of others, because the rows differ in length. The "
        "`format` option settles it."
    )
    return "adjlist"


def _is_metis(data: bytes) -> bool:
    """Line i lists j whenever line j lists i, and the counts in the first line fit."""
    if not (start := metis.START.match(data)):
        return False
    count, edges, own, step = metis.declared_shape(start)
    lines = data[start.end() :].rstrip().split(b"\n")
    rows = [line.split()[own::step] for line in lines if not line.startswith(b"%")]
    if len(rows) > count or not all(it.isdigit() and len(it) < 19 for row in rows for it in row):
        return False
    pairs = {(node, int(cell)) for node, row in enumerate(rows, 1) for cell in row}
    is_whole = len(pairs) == 2 * edges > 2 and all(other <= len(rows) for _, other in pairs)
    return (is_whole or (len(rows) > 20 and len(set(map(len, rows))) > 1)) and all(
        0 < other <= count and (other > len(rows) or (other, node) in pairs)
        for node, other in pairs
    )
