"""The columns that folders such as `day=3` add to the parts of a table with a header."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from gpu_core.data.readers.cells import Cells
from gpu_core.data.readers.source import partitions
from gpu_core.data.readers.text import Parts


def cells_with_folders(cells: Cells, header: list[str]) -> Cells:
    """Each row with the values of its folders after its own cells."""
    added = folder_columns(header, cells.lines.numbers, cells.lines.parts)
    own, width, count = len(header), len(header) + len(added), len(cells)
    cells.lines.refuse(
        (cells.widths > 0) & ~cells.marked & ((cells.counts < own) | (cells.widths > own)),
        f"the header has {own} columns. Give every row as many.",
    )
    columns = pa.concat_arrays([*map(cells.column, range(own)), *added.values()])
    values = columns.take(np.arange(width * count).reshape(width, count).T.ravel())
    widths = np.where(cells.widths > 0, np.maximum(cells.widths, own) + len(added), 0)
    starts, counts = width * np.arange(count), np.full(count, width)
    cells = replace(cells, values=values, starts=starts, counts=counts, widths=widths)
    return replace(cells, plain_width=cells.plain_width and width)


def folder_columns(header: list[str], numbers: ArrayLike, parts: Parts) -> dict[str, pa.Array]:
    """The first part's folders that the header lacks, with their values at these lines."""
    places = np.searchsorted([first for first, _ in parts], numbers, "right") - 1
    used, places = np.unique(places, return_inverse=True)
    found = [partitions(parts[place][1]) for place in used]
    return {
        name: pa.array([it.get(name) or "" for it in found], pa.string()).take(places)
        for name in partitions(parts[0][1])
        if name not in header
    }
