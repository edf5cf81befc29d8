"""A text file as blocks of whole lines, and how to point at a line in an error or a warning."""

import codecs
import io
import re
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings

from gpu_core.data.readers.gathering import gathered
from gpu_core.data.readers.scanning import count_byte, split_at
from gpu_core.data.readers.source import Source, excerpt, past_limit, unreadable
from gpu_core.spec.errors import InputError

Parts = Sequence[tuple[int, str]]
"""Lines are numbered on through an archive. These are its members' first numbers and names."""

BLOCK_CHARACTERS = 2**20
_HEAD_CHARACTERS = 2**16
_HEAD_LINES = 50
_CONTENT = re.compile(rb"(?m)^[ \t,;|]*+(?![#%]+\s)\S")
_NOT_TEXT = (
    "it is not {} text. Set the `encoding` option to the file's encoding: Windows programs write "
    "cp1252, and UTF-16 without a byte-order mark is utf-16-le or utf-16-be."
)
_HAS_NUL = (
    "it has a NUL byte. If the file is UTF-16 or UTF-32 text, set the `encoding` option, such as "
    "to utf-16-le or utf-32. Otherwise it is damaged, or in a binary format that is not read: "
    "export it as CSV or Parquet."
)
_JOINED = (
    "it starts with a byte-order mark, as where files were joined, and no `encoding` has one "
    "there. Upload the files as one zip or tar archive, or save them without the mark."
)


def place(number: int, parts: Parts, unit: str = "line") -> str:
    index = bisect_right(parts, number, key=lambda part: part[0])
    first, name = parts[index - 1] if index else (1, "")
    return f"{unit} {number - first + 1}" + (f" of {excerpt(name)}" if name else "")


@dataclass(frozen=True)
class Lines:
    """Rows of a file, each with the text and the number by which a message shows it."""

    text: pa.Array
    numbers: np.ndarray
    unit: str = "line"
    parts: Parts = ()

    def __len__(self) -> int:
        return len(self.numbers)

    def select(self, keep: np.ndarray) -> "Lines":
        if keep.all():
            return self
        return replace(self, text=self.text.filter(keep), numbers=self.numbers[keep])

    def place(self, row: int) -> str:
        return place(self.numbers[row], self.parts, self.unit)

    def at(self, rows: np.ndarray, text: pa.Array) -> "Lines":
        """These rows, which may repeat, shown by another text."""
        return replace(self, text=text, numbers=self.numbers[rows])

    def error(self, row: int, problem: str) -> InputError:
        return unreadable(self.place(row), self.text[row].as_py() or "", problem)

    def refuse(self, wrong: np.ndarray, problem: str) -> None:
        """`wrong` has one value for each row, or as many for each of them in turn."""
        if wrong.any():
            raise self.error(int(wrong.argmax()) * len(self) // wrong.size, problem)

    def totals(self, source: Source, which: np.ndarray, message: str) -> None:
        if which.any():
            source.totals(message, int(which.sum()), self.place(int(which.argmax())))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def lengths(text: pa.Array) -> np.ndarray:
    return pc.binary_length(text).to_numpy()


class TextBlock(NamedTuple):
    first_line: int
    data: bytes
    """UTF-8, each line ended by a line feed."""

    parts: Parts = ()

    @property
    def part(self) -> str:
        return self.parts[-1][1] if self.parts else ""


def split_lines(block: TextBlock) -> Lines:
    bounds = pa.py_buffer(np.array([0, len(block.data) - 1]))
    whole = pa.LargeStringArray.from_buffers(1, bounds, pa.py_buffer(block.data))
    text = split_at(whole, "\n").values
    return Lines(text, np.arange(block.first_line, block.first_line + len(text)), parts=block.parts)


def decode(source: Source, chunks: Iterable[bytes], is_whole: bool = True) -> Iterator[str]:
    """The text of one file's bytes, in which every line ending is a line feed.

    A byte-order mark decides the encoding, and otherwise the `encoding` option. Bytes that do not
    fit become surrogates, so that the line that has them can be named when it is refused.
    """
    name = source.options.encoding or "utf-8"
    codec = codecs.lookup(name)
    decoder: Any = (
        codec.incrementaldecoder()  # webencodings would take this one's mark for UTF-16's
        if codec.name.startswith("utf-32")
        else webencodings.IncrementalDecoder(webencodings.Encoding(name, codec), "surrogateescape")
    )
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    for chunk in chain(chunks, [b""]):
        try:
            text = newlines.decode(chunk, final=is_whole and not chunk)
        except UnicodeError as error:
            problem = _NOT_TEXT.format(getattr(error, "encoding", name))
            raise InputError(f"Cannot read the file: {problem}") from error
        source.encoding = getattr(getattr(decoder, "encoding", None), "name", name)
        yield text


def start_text(source: Source) -> str:
    """The text of the file's first bytes, by which its format is recognised."""
    return "".join(decode(source, [source.start], is_whole=False))


def start_as_text(source: Source) -> bytes:
    """`start_text` in the form of a block's data, with `?` for each byte that is not text."""
    return start_text(source).encode(errors="replace") + b"\n"


def read_blocks(
    source: Source, characters: int | None = None, allow_nul: bool = False
) -> Generator[TextBlock]:
    """All parts of the file, in blocks of about `characters`. No block spans two parts."""
    line, size, limit = 1, characters or _block_characters(source), source.limits.line_bytes
    parts: list[tuple[int, str]] = []
    for name, stream in source.parts():
        parts.append((line, name))
        pieces = decode(source, _chunks(stream, size))
        for text in _whole_lines(pieces, min(size, BLOCK_CHARACTERS), limit):
            source.read_as["encoding"] = source.encoding
            text = text.replace("\0", "\ufffd") if allow_nul else text
            block = TextBlock(line, _as_utf8(text, line, parts, source.encoding), parts)
            _check_line_lengths(block, limit)
            if characters is None:
                source.report_progress()
            yield block
            line += count_byte(block.data, b"\n")


def _block_characters(source: Source) -> int:
    """Many threads mostly wait for Python's lock, unless blocks are longer. Those take memory."""
    context = source.context
    most = min(context.threads // 4, (context.memory or 0) >> 30, source.upload_bytes >> 25, 4)
    return BLOCK_CHARACTERS * max(most, 1)


def _chunks(stream: io.BufferedReader, size: int) -> Iterator[bytes]:
    """Most chunks end with a line, so that their text becomes a block without being copied.

    They grow to `size`, since a read sets aside all that it asks for, and since the first block is
    read before any other.
    """
    step = min(size, io.DEFAULT_BUFFER_SIZE)
    while chunk := stream.read(step):
        yield b"".join([chunk, stream.readline(min(size, io.DEFAULT_BUFFER_SIZE))])
        step = min(8 * step, size) if len(chunk) == step else 1


def joined(blocks: Iterable[TextBlock]) -> Iterator[TextBlock]:
    """Short parts joined into longer blocks."""
    for run in gathered(blocks, lambda block: 2 * len(block.data) / BLOCK_CHARACTERS):
        yield run[0]._replace(data=b"".join(block.data for block in run))


def _whole_lines(pieces: Iterable[str], size: int, longest_line: int) -> Iterator[str]:
    """The text, cut after the last line feed of a piece that takes it to half of `size`."""
    held: list[str] = []
    count = 0
    for piece in pieces:
        if 2 * (count + len(piece)) >= size and (end := piece.rfind("\n") + 1):
            yield "".join(filter(None, [*held, piece[:end]]))
            held, count, piece = [], 0, piece[end:]
        held.append(piece)
        count += len(piece)
        if count > size + longest_line:
            break  # this line is going to be refused, so its end is not needed
    if count:
        yield "".join(held)


def read_head(source: Source) -> list[TextBlock]:
    """The first block, and as many more as it takes to see the rows after long comments."""
    head: list[TextBlock] = []
    seen = size = kept = 0
    with closing(read_blocks(source, _HEAD_CHARACTERS)) as blocks:
        for block in blocks:
            found = len(_CONTENT.findall(block.data))
            if found or not head:
                head.append(block)
                kept += len(block.data)
            seen += found
            size += len(block.data)
            is_enough = seen >= _HEAD_LINES and size >= _HEAD_CHARACTERS  # a part may be short
            if is_enough or kept > 2**22:
                break
    if not head:
        raise source.empty()
    return head


def _as_utf8(text: str, first_line: int, parts: Parts, encoding: str) -> bytes:
    """A block's data. Refuses the first line that is not text."""

    def refusal(position: int, problem: str) -> InputError:
        start = max(text.rfind("\n", 0, position) + 1, position - 50)
        shown = text[start : start + 200].partition("\n")[0].encode(errors="replace").decode()
        return unreadable(place(first_line + text.count("\n", 0, position), parts), shown, problem)

    if "\0" in text:
        raise refusal(text.index("\0"), _HAS_NUL)
    if "\ufeff" in text and (mark := re.search("(?m)^\ufeff", text)):
        raise refusal(mark.start(), _JOINED)  # it would silently become part of an id
    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        raise refusal(error.start, _NOT_TEXT.format(encoding)) from None
    return data if data.endswith(b"\n") else data + b"\n"


def _check_line_lengths(block: TextBlock, limit: int) -> None:
    if len(block.data) > limit:
        lines = split_lines(block)
        problem = past_limit("it is a very long line", "line_bytes", limit)
        lines.refuse(lengths(lines.text) > limit, problem)
