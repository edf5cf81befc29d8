"""A file being read: what the user said about it, and what has been found out."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpu_core.data.readers.containers import SIGNATURE_BYTES, container_of
from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.spec.errors import InputError

NOUNS = {"graph": "edges", "text": "words"}

_PICKS = "source target head relation tail user item node label vector"
_ALWAYS_EXPANDS_TO = 128 * 2**20
_ALWAYS_DECLARES_UP_TO = 2**30
_READ_AHEAD_BYTES = 2**17
_EXCERPT_CHARACTERS = 100


def excerpt(text: str) -> str:
    """The user's text for a message: short, and with control characters spelt out."""
    return repr(text[:_EXCERPT_CHARACTERS]) + ("..." if len(text) > _EXCERPT_CHARACTERS else "")


def unreadable(place: str, text: str, problem: str) -> InputError:
    return InputError(f"Cannot read {place}, {excerpt(text)}: {problem}")


def past_limit(what: str, limit: str, value: int) -> str:
    return f"{what}, which is past the limit `{limit}` of {value:,}. The operator can raise it."


@dataclass
class Source:
    path: Path
    kind: str
    name: str
    options: ReadOptions
    limits: ReadLimits
    check_size: Callable[[int], None] | None = None

    read_as: dict[str, Any] = field(default_factory=dict)
    declares_directed: bool = False
    _notes: list[str] = field(default_factory=list)
    _tallies: dict[str, tuple[int, str]] = field(default_factory=dict)

    @cached_property
    def container(self) -> str | None:
        with self.path.open("rb") as file:
            return container_of(file.read(SIGNATURE_BYTES))

    @property
    def noun(self) -> str:
        return NOUNS.get(self.kind, self.kind)

    @property
    def directed(self) -> bool:
        return self.declares_directed if self.options.directed is None else self.options.directed

    @property
    def suffix(self) -> str:
        """The ending of the name, apart from that of its compression."""
        name = self.name.lower()
        for ending in (".gz", ".bz2", ".zst", ".zstd", ".txt"):
            name = name.removesuffix(ending)
        return name.rpartition(".")[2] if "." in name else ""

    @property
    def picks(self) -> list[str]:
        """The options that pick the column of ids or of vectors."""
        return [role for role in _PICKS.split() if getattr(self.options, role) is not None]

    @property
    def warnings(self) -> list[str]:
        return self._notes + [
            message.format(f"{count:,}, from {first}" if count > 1 else first)
            for message, (count, first) in self._tallies.items()
        ]

    @contextmanager
    def open(self) -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
        """The decompressed bytes of a text file, and the stored ones that they come from."""
        try:
            with pa.OSFile(os.fspath(self.path)) as stored:
                yield pa.input_stream(stored, self.container), stored
        except (OSError, pa.ArrowInvalid) as error:
            if self.container is None:
                raise
            raise InputError(
                f"The {self.container} file is damaged or cut short ({error}). Upload it again."
            ) from error

    def warn(self, message: str) -> None:
        self._notes.append(message)

    def totals(self, message: str, count: int, first: str) -> None:
        """Add to a warning about many rows. Their count and first place replace its `{}`."""
        earlier, first = self._tallies.get(message, (0, first))
        self._tallies[message] = (earlier + count, first)

    def empty(self) -> InputError:
        return InputError(f"The file has no {self.noun}. Check that it is the right file.")

    def check_expansion(self) -> None:
        """Decompressing is far quicker than parsing, so run ahead while the ratio is suspect."""
        size = 0
        with self.open() as (stream, stored):
            while chunk := stream.read(2**20):
                self.check_decompressed(size := size + len(chunk))
                if size <= self.limits.expansion * (stored.tell() - _READ_AHEAD_BYTES):
                    return

    def check_declared(self, size: int, what: str) -> None:
        """`what` takes at least `size` bytes in the dataset, however short the file is."""
        if self.check_size:
            self.check_size(size)
        file_size = self.path.stat().st_size
        if size > max(_ALWAYS_DECLARES_UP_TO, self.limits.expansion * file_size):
            what += f", whose nodes would take {size // file_size:,} times the file's size"
            remedy = " Or correct the size, or upload only the edges, as a table."
            raise InputError(past_limit(what, "expansion", self.limits.expansion) + remedy)

    def check_decompressed(self, size: int) -> None:
        limits = self.limits
        if size > limits.decompressed_bytes:
            what = f"The file holds {size:,} bytes or more"
            raise InputError(past_limit(what, "decompressed_bytes", limits.decompressed_bytes))
        if size > max(_ALWAYS_EXPANDS_TO, limits.expansion * self.path.stat().st_size):
            what = (
                f"The file expands to {size // self.path.stat().st_size:,} times its size or more"
            )
            raise InputError(past_limit(what, "expansion", limits.expansion))
