"""A file being read: what the user said about it, and what has been found out."""

import io
import re
import shutil
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from errno import ENOSPC
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from urllib.parse import unquote
from uuid import uuid4

import pyarrow as pa

from gpu_core.data.context import IN_MEMORY, BuildContext
from gpu_core.data.readers.containers import COMPRESSIONS, SIGNATURE_BYTES, container_of
from gpu_core.data.readers.options import ReadLimits, ReadOptions
from gpu_core.data.readers.streams import check_zip, read_parts
from gpu_core.spec.errors import GraphkilnError, InputError

NOUNS = {"graph": "edges", "text": "words"}

START_BYTES = 2**16

_PICKS = "source target head relation tail user item node label vector"
_ALWAYS_EXPANDS_TO = 128 * 2**20
_ALWAYS_DECLARES_UP_TO = 2**30
_READ_AHEAD_BYTES = 2**17
_EXCERPT_CHARACTERS = 100
_MOST_HEADINGS = 200
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class NoRowsError(InputError):
    """Raised for a file that has nothing but perhaps a header."""


def excerpt(text: str) -> str:
    """The user's text for a message: short, and with control characters spelt out."""
    return repr(text[:_EXCERPT_CHARACTERS]) + ("..." if len(text) > _EXCERPT_CHARACTERS else "")


def excerpts(texts: Sequence[str | int]) -> str:
    shown = (excerpt(text) if isinstance(text, str) else str(text) for text in texts[:8])
    return ", ".join(shown) + (", ..." if len(texts) > 8 else "")


def suffix_of(name: str) -> str:
    """The ending of a file's name, apart from that of its compression."""
    name = re.sub(r"(?:\.txt)?(?:\.(?:gz|bz2|zstd?|xz))?$", "", name.lower().rpartition("/")[2])
    return name.rpartition(".")[2] if "." in name else ""


def partitions(part: str) -> dict[str, str | None]:
    """Spark and Hive keep a column in the names of folders, as in `day=3/part-0.parquet`."""
    return {
        unquote(name): None if value == _NULL_PARTITION else unquote(value)
        for name, value in re.findall("(?<![^/])([^/=]+)=([^/]*)/", part)
    }


@contextmanager
def library_errors(form: str, remedy: str) -> Iterator[None]:
    """A library that parses a damaged file may raise anything."""
    try:
        yield
    except Exception as error:
        if isinstance(error, GraphkilnError | MemoryError) or getattr(error, "errno", 0) == ENOSPC:
            raise
        raise InputError(
            f"Cannot read the file as {form} ({str(error)[:300]}). {remedy}"
        ) from error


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
    context: BuildContext = IN_MEMORY
    members: Collection[int] = ()
    """The places in the archive of the members that are read. Names may repeat."""

    read_as: dict[str, Any] = field(default_factory=dict)
    encoding: str = "utf-8"
    """The encoding in which the text was last decoded."""

    headings: list[str] = field(default_factory=list)
    """What a table's first columns are called, for a person to pick from. Some may be empty."""

    declares_directed: bool = False
    fraction_read: float = 0
    _notes: list[str] = field(default_factory=list)
    _tallies: dict[str, tuple[int, str]] = field(default_factory=dict)
    _folder: TemporaryDirectory[str] | None = None

    def __post_init__(self) -> None:
        self.upload_bytes = self.path.stat().st_size

    @cached_property
    def start(self) -> bytes:
        """The first bytes of the first part that is not blank."""
        with closing(self.parts()) as parts:
            starts = (stream.read(START_BYTES) for _, stream in parts)
            return next((it for it in starts if it.strip() or len(it) == START_BYTES), b"")

    @property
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
        return suffix_of(self.name)

    @property
    def picks(self) -> list[str]:
        """The options that pick the column of ids or of vectors."""
        return [role for role in _PICKS.split() if getattr(self.options, role) is not None]

    @property
    def picks_by_name(self) -> bool:
        """Whether an option picks a column by its name, which implies a header."""
        picks = [getattr(self.options, role) for role in (*self.picks, "weight", "time", "id")]
        return any(pick not in (None, "none") and not pick.isdigit() for pick in picks)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self._notes)) + [
            message.format(f"{count:,}, from {first}" if count > 1 else first)
            for message, (count, first) in self._tallies.items()
        ]

    def parts(self) -> Generator[tuple[str, io.BufferedReader]]:
        """The name and the decompressed bytes of each member, or those of the file itself."""
        with self.path.open("rb") as stored:
            file_bytes = max(self.path.stat().st_size, 1)

            def note_size(size: int) -> None:
                self.check_decompressed(size)
                self.fraction_read = stored.tell() / file_bytes

            for name, stream in read_parts(stored, self.members, note_size):
                yield name or self._unpacked_name, stream

    def note_read(self, fraction: float) -> None:
        """Record how much of the file is read. With several parts, the archive's place counts."""
        if len(self.members) < 2:
            self.fraction_read = fraction

    def report_progress(self) -> None:
        """Report the fraction read. A look at the first rows does not call this."""
        self.context.on_progress("read", min(self.fraction_read, 1))

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The first of the parts."""
        with closing(self.parts()) as parts:
            yield next(parts)[1]

    def files(self) -> Iterator[tuple[str, Path | pa.Buffer]]:
        """The parts, for a library that has to seek. Each path lasts until the next."""
        if not self._is_packed:
            yield self._unpacked_name, self.path
            return
        path = self._new_path()
        for name, stream in self.parts():
            if len(start := stream.read(START_BYTES)) < START_BYTES:
                yield name, pa.py_buffer(start)
                continue
            with path.open("wb") as file:
                file.write(start)
                shutil.copyfileobj(stream, file, 2**20)
            yield name, path
            path.unlink()  # ext4 writes a file out to the disk if it replaces another's content

    def unpack(self) -> None:
        """Make `path` hold the content itself."""
        if self._is_packed:
            with self.open() as stream, self.rewrite() as file:
                shutil.copyfileobj(stream, file, 2**20)
        if self.container == "zip":
            check_zip(self.path, self.check_decompressed)

    @contextmanager
    def rewrite(self) -> Iterator[IO[bytes]]:
        """What is written here is read in place of the file from then on."""
        with (path := self._new_path()).open("wb") as file:
            yield file
        self.switch_to(path, ())

    def switch_to(self, path: Path, members: Collection[int]) -> None:
        self.path, self.members = path, members
        vars(self).pop("start", None)

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    @property
    def _unpacked_name(self) -> str:
        """A lone member keeps its name, whose folders may hold a column."""
        return self.read_as.get("member", "")

    @property
    def _is_packed(self) -> bool:
        return bool(self.members) or self.container in COMPRESSIONS

    def _new_path(self) -> Path:
        """A new scratch path. It is never named after a member, whose name could lead anywhere."""
        self._folder = self._folder or TemporaryDirectory(dir=self.context.scratch)
        return Path(self._folder.name, uuid4().hex)

    def note_headings(self, names: Sequence[str]) -> None:
        shown = (name[:_EXCERPT_CHARACTERS] for name in names[:_MOST_HEADINGS])
        self.headings = [name.replace("\0", "\ufffd") for name in shown]

    def warn(self, message: str) -> None:
        self._notes.append(message)

    def totals(self, message: str, count: int, first: str) -> None:
        """Add to a warning about many rows. Their count and first place replace its `{}`."""
        earlier, first = self._tallies.get(message, (0, first))
        self._tallies[message] = (earlier + count, first)

    def empty(self) -> InputError:
        left_out = "".join(f" {warning}" for warning in self.warnings if "Left out" in warning)
        return (InputError if left_out else NoRowsError)(
            f"The file has no {self.noun}.{left_out} Check that it is the right file."
        )

    def check_expansion(self) -> None:
        """Decompressing is far quicker than parsing, so run ahead while the ratio is suspect."""
        size = 0
        with self.path.open("rb") as stored:
            for _, stream in read_parts(stored, self.members, self.check_decompressed):
                while chunk := stream.read(2**20):
                    size += len(chunk)
                    if size <= self.limits.expansion * (stored.tell() - _READ_AHEAD_BYTES):
                        return

    def check_declared(self, size: int, what: str) -> None:
        """`what` takes at least `size` bytes in the dataset, however short the file is."""
        if self.check_size:
            self.check_size(size)
        file_size = self.upload_bytes
        if size > max(_ALWAYS_DECLARES_UP_TO, self.limits.expansion * file_size):
            what += f", whose nodes would take {size // file_size:,} times the file's size"
            remedy = " Or correct the size, or upload only the edges, as a table."
            raise InputError(past_limit(what, "expansion", self.limits.expansion) + remedy)

    def check_decompressed(self, size: int) -> None:
        limits = self.limits
        if size > limits.decompressed_bytes:
            what = f"The file holds {size:,} bytes or more"
            raise InputError(past_limit(what, "decompressed_bytes", limits.decompressed_bytes))
        if size > max(_ALWAYS_EXPANDS_TO, limits.expansion * self.upload_bytes):
            what = f"The file expands to {size // self.upload_bytes:,} times its size or more"
            raise InputError(past_limit(what, "expansion", limits.expansion))
