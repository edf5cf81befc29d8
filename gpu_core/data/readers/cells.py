"""Lines split into cells.

A cell is quoted only if quotes enclose all of it, so `12" Record` and `"Night" Songs` are plain
text, and so is a quote that never closes. No CSV library reads them so. `pyarrow.csv` and `csv`
both turn the second into `Night Songs`, and neither tells `" a "` from a padded ` a `. Arrow's
also takes no rows of varying width, no `::` and no runs of blanks. So the separators inside quoted
cells are hidden before the lines are split. For a million quoted rows that takes 1.7 CPU seconds,
where `csv` takes 2.1 and `pyarrow.csv` 0.1. Blocks without quotes skip that step.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.scanning import distinct_bytes, split_at
from gpu_core.data.readers.text import Lines, TextBlock, lengths, matches, split_lines
from gpu_core.data.threads import map_ahead

BLANKS = " "
"""The delimiter that stands for any run of spaces and tabs."""

# Text has no NUL, so it can stand in for the separators inside quotes while lines are split.
_HIDDEN_BREAK = "\0n"
_LONGEST_WAIT_BYTES = 2**23


@dataclass(frozen=True)
class Cells:
    """The cells of some lines. Row r has `values[starts[r] : starts[r] + counts[r]]`."""

    lines: Lines
    values: pa.Array
    starts: np.ndarray
    counts: np.ndarray
    widths: np.ndarray
    """`counts` without the empty cells that end a row."""

    marked: np.ndarray
    """The line starts with # or %."""

    spans_lines: bool = False
    """Some quoted cell has a line break."""

    plain_width: int = 0
    """The count and the width of every row, if none is marked or could be the header. Else 0.

    The thread that takes the blocks in turn bounds the speed, and this spares it the rows' checks.
    """

    def __len__(self) -> int:
        return len(self.starts)

    def select(self, keep: np.ndarray) -> "Cells":
        if keep.all():
            return self
        by_row = {
            name: getattr(self, name)[keep] for name in ("starts", "counts", "widths", "marked")
        }
        return replace(self, lines=self.lines.select(keep), **by_row)

    def columns(self, indices: Sequence[int]) -> pa.Array:
        """These cells of each row in turn. One that a row lacks is empty."""
        width = len(indices)
        every_cell = len(self.values) == len(self) * width and (self.counts == width).all()
        if every_cell and list(indices) == list(range(width)):
            return self.values
        positions = (self.starts[:, None] + np.array(indices, np.int32)).ravel()
        if not len(self) or max(indices) < self.counts.min():
            return self.values.take(positions)
        lacking = (self.counts[:, None] <= np.array(indices)).ravel()
        return self.values.take(pa.array(positions, mask=lacking)).fill_null("")

    def column(self, index: int) -> pa.Array:
        return self.columns([index])

    def from_column(self, first: int) -> tuple[np.ndarray, pa.Array]:
        """The row of each filled cell from that column on, and those cells."""
        counts = np.maximum(self.widths - first, 0)
        row = np.repeat(np.arange(len(self)), counts)
        within = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
        values = self.values.take(self.starts[row] + first + within)
        filled = lengths(values) > 0
        return row[filled], values.filter(filled)

    def row(self, row: int, most: int) -> list[str]:
        return self.values.slice(self.starts[row], min(self.counts[row], most)).to_pylist()


def read_cells(
    blocks: Iterable[TextBlock],
    delimiter: str,
    keep_empty: bool = False,
    heading: str | None = None,
) -> Iterator[Cells]:
    """`heading` is the first cell of the header, whose repeats the caller looks for."""
    return map_ahead(
        lambda block: _with_plain_width(_cells_of(block, delimiter, keep_empty), heading),
        _hide_quoted_separators(blocks, delimiter),
        size=lambda block: len(block.data),
        inline=1,
    )


def _with_plain_width(cells: Cells, heading: str | None) -> Cells:
    if not len(cells) or cells.marked.any() or cells.widths.min() != cells.counts.max():
        return cells
    if heading is not None and pc.equal(cells.values, heading).true_count:
        return cells
    return replace(cells, plain_width=int(cells.counts[0]))


def _cells_of(block: TextBlock, delimiter: str, keep_empty: bool) -> Cells:
    present, lines = distinct_bytes(block.data), split_lines(block)
    if spans_lines := b"\0" in present and _HIDDEN_BREAK.encode() in block.data:
        breaks = pc.count_substring(lines.text, _HIDDEN_BREAK).to_numpy()
        lines = replace(lines, numbers=lines.numbers + np.cumsum(breaks) - breaks)
    blanks = b" " if delimiter == "\t" else b" \t"
    cells = split_cells(
        lines,
        delimiter,
        padded=not present.isascii() or any(blank in present for blank in blanks),
        markers=b"#" in present or b"%" in present,
    )
    if b'"' in present:
        cells = _measured(replace(cells, values=_unquote(cells.values)))
    if b"\0" in present:
        shown = replace(cells.lines, text=_reveal(cells.lines.text, delimiter))
        values = _reveal(cells.values, delimiter)
        cells = replace(cells, lines=shown, values=values, spans_lines=spans_lines)
    return cells if keep_empty else cells.select(cells.widths > 0)


def split_cells(lines: Lines, delimiter: str, padded: bool = True, markers: bool = False) -> Cells:
    """Split lines, taking quotes for text. The flags say what they may hold, to skip work."""
    if delimiter == BLANKS:
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines.text))
        values = rows.values
    else:
        rows = split_at(lines.text, delimiter)
        values = pc.utf8_trim_whitespace(rows.values) if padded else rows.values
    offsets = rows.offsets.to_numpy()
    counts = np.diff(offsets)
    marked = matches(lines.text, r"^ *[#%]") if markers else np.zeros(len(lines), bool)
    return _measured(Cells(lines, values, offsets[:-1], counts, counts, marked))


def _measured(cells: Cells) -> Cells:
    filled = lengths(cells.values) > 0
    if filled.all():
        return cells
    ends = np.maximum.reduceat(np.where(filled, np.arange(1, len(filled) + 1), 0), cells.starts)
    return replace(cells, widths=np.maximum(ends - cells.starts, 0))


def _unquote(values: pa.Array) -> pa.Array:
    quoted = pc.match_substring_regex(values, r'^"(?:[^"]|"")*"$')
    inner = pc.binary_slice(values.view(pa.binary()), 1, -1).view(pa.string())
    return pc.if_else(quoted, pc.replace_substring(inner, '""', '"'), values)


def _stand_ins(delimiter: str) -> dict[str, str]:
    tabs = {"\t": "\0t"} if delimiter == BLANKS else {}
    return {delimiter: "\0d", "\n": _HIDDEN_BREAK, **tabs}


def _reveal(text: pa.Array, delimiter: str) -> pa.Array:
    for separator, stand_in in _stand_ins(delimiter).items():
        text = pc.replace_substring(text, stand_in, separator)
    return text


def _quoted_with_separator(delimiter: str) -> re.Pattern[bytes]:
    """A quoted cell that holds a separator, or that the end of the block cuts short."""
    mark = r" \t" if delimiter == BLANKS else re.escape(delimiter)
    start = rf'(?:(?<![^{mark}\n]")|(?<=[{mark}\n] ")|(?<=[{mark}\n]  ")|(?<=\A "))'
    # Without a comma or the like, a lone quote is more often text than the start of a long cell.
    inside = '[^"]' if delimiter not in (BLANKS, "\t") else r'[^"\n]'
    body = rf'(?:[^"{mark}\n]++|"")*+(?={inside})(?:{inside}++|"")*+'
    if delimiter == "\t":  # but it has not swallowed a row if there is no tab in it
        body = rf'(?:{body}|(?:[^"\t\n]++|"")++\n(?:[^"\t]++|"")*+)'
    return re.compile(rf'("{start}{body}(?:"(?= *[{mark}\n])|\Z))'.encode())


def _hide_quoted_separators(blocks: Iterable[TextBlock], delimiter: str) -> Iterator[TextBlock]:
    pattern = _quoted_with_separator(delimiter)
    unfinished = None
    for block in blocks:
        if unfinished:
            block, unfinished = unfinished._replace(data=unfinished.data + block.data), None
        parts = pattern.split(block.data) if b'"' in block.data else [block.data]
        if not parts[-1] and len(block.data) < _LONGEST_WAIT_BYTES:
            unfinished = block  # a quote is still open, so wait for the rest of its cell
        else:
            yield block._replace(data=_join_hidden(parts, delimiter))
    if unfinished:
        yield unfinished._replace(data=_join_hidden(pattern.split(unfinished.data), delimiter))


def _join_hidden(parts: list[bytes], delimiter: str) -> bytes:
    """`parts` alternate between plain and quoted text. A quote that never closes is plain."""
    if not parts[-1]:
        parts[-3:] = [parts[-3] + parts[-2]]
    if len(parts) > 1:
        quoted = b"\0s".join(parts[1::2])
        for separator, stand_in in _stand_ins(delimiter).items():
            quoted = quoted.replace(separator.encode(), stand_in.encode())
        parts[1::2] = quoted.split(b"\0s")
    return b"".join(parts)
