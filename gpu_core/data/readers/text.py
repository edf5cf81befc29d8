"""A text file as blocks of whole lines, whatever its compression, encoding and line endings."""

import io
import re
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.readers.lines import Lines, Parts, lengths, place
from gpu_core.data.readers.source import Source, past_limit, unreadable
from gpu_core.spec.errors import InputError

BLOCK_CHARACTERS = 2**20
_HEAD_CHARACTERS = 2**16
_HEAD_LINES = 50
_CONTENT = re.compile(rb"(?m)^[ \t,;|]*+(?![#%]+\s)\S")
_NOT_TEXT = (
    "it is not {} text. Set the `encoding` option to the file's encoding: Windows programs write "
    "cp1252, or utf-16 for 'Unicode text'."
)
_BINARY = (
    "it has a NUL byte, so the file is damaged, or in a binary format that is not read. Export it "
    "as CSV or Parquet."
)


class Block(NamedTuple):
    first_line: int
    data: bytes
    """UTF-8, each line ended by a line feed."""

    parts: Parts = ()

    @property
    def part(self) -> str:
        return self.parts[-1][1] if self.parts else ""


def _line_feeds(block: Block) -> np.ndarray:
    return np.frombuffer(block.data, np.uint8) == ord("\n")


def split_lines(block: Block) -> Lines:
    ends = np.flatnonzero(_line_feeds(block))
    offsets = np.zeros(len(ends) + 1, np.int32)
    offsets[1:] = ends + 1
    text = pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(block.data))
    numbers = block.first_line + np.arange(len(ends))
    return Lines(pc.ascii_rtrim(text, "\n"), numbers, parts=block.parts)


def read_blocks(
    source: Source, characters: int | None = None, allow_nul: bool = False
) -> Generator[Block]:
    line = 1
    parts: list[tuple[int, str]] = []
    encoding = source.options.encoding or "utf-8"
    try:
        for name, stream in source.parts():
            parts.append((line, name))
            # Undecodable bytes become surrogates, so that the line that has them can be named.
            file = io.TextIOWrapper(stream, encoding, "surrogateescape")
            while text := file.read(characters or BLOCK_CHARACTERS):
                text += file.readline(source.limits.line_bytes + 1)
                text = text.replace("\0", "\ufffd") if allow_nul else text
                block = Block(line, _as_utf8(text, line, parts, encoding), parts)
                _check_line_lengths(block, source.limits.line_bytes)
                if characters is None:
                    source.report_progress()
                yield block
                line += int(np.count_nonzero(_line_feeds(block)))
    except UnicodeError as error:
        problem = _NOT_TEXT.format(encoding)
        raise InputError(f"Cannot read the file from {place(line, parts)} on: {problem}") from error


def start_as_text(source: Source) -> bytes:
    """The file's first bytes in the form of a block's, even if they are not text."""
    file = io.TextIOWrapper(io.BytesIO(source.start), source.options.encoding or "utf-8", "replace")
    try:
        return file.read().removeprefix("\ufeff").encode(errors="replace") + b"\n"
    except UnicodeError:  # UTF-16 without its byte-order mark
        return b""


def read_head(source: Source) -> list[Block]:
    """The first block, and as many more as it takes to see the rows after long comments."""
    head: list[Block] = []
    seen = size = 0
    with closing(read_blocks(source, _HEAD_CHARACTERS)) as blocks:
        for block in blocks:
            found = len(_CONTENT.findall(block.data))
            if found or not head:
                head.append(block)
            seen += found
            size += len(block.data)
            is_enough = seen >= _HEAD_LINES and size >= _HEAD_CHARACTERS  # a part may be short
            if is_enough or sum(len(kept.data) for kept in head) > 2**22:
                break
    if not head:
        raise source.empty()
    source.read_as["encoding"] = source.options.encoding or "utf-8"
    return head


def _as_utf8(text: str, first_line: int, parts: Parts, encoding: str) -> bytes:
    text = text.replace("\ufeff", "")  # also in the middle, where files were concatenated
    try:
        data = text.encode()
        position = text.find("\0")
    except UnicodeEncodeError as error:
        position = error.start
    if position >= 0:
        start = max(text.rfind("\n", 0, position) + 1, position - 50)
        shown = text[start : start + 200].partition("\n")[0].encode(errors="replace").decode()
        number = first_line + text.count("\n", 0, position)
        # In UTF-16, NULs are every other byte of a digit, a delimiter or a line break.
        is_binary = "\0" in text and not re.search(r"(?:[\t\n -~]\0){3}", text[:200])
        problem = _BINARY if is_binary else _NOT_TEXT.format(encoding)
        raise unreadable(place(number, parts), shown, problem)
    return data if data.endswith(b"\n") else data + b"\n"


def _check_line_lengths(block: Block, limit: int) -> None:
    if len(block.data) > limit:
        lines = split_lines(block)
        problem = past_limit("it is a very long line", "line_bytes", limit)
        lines.refuse(lengths(lines.text) > limit, problem)
