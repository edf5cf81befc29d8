"""The bytes inside a stored file: decompressed, counted, and for an archive member by member."""

import bz2
import copy
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from gpu_core.data.readers.containers import COMPRESSIONS, SIGNATURE_BYTES, container_of
from gpu_core.spec.errors import InputError

CheckSize = Callable[[int], None]
"""A check that is given the number of bytes read so far, and raises past a limit."""

_STEP, _LONGEST_READ = 2**20, 2**22
_LZMA_STEP = 2**12  # which expands to 30 MiB at most
_LZMA_DICTIONARY = 2**28  # the most that the presets of xz and 7-Zip use
_PAST_DICTIONARY = "Memory usage limit"  # how `lzma` words it
_OPENERS: dict[str, Callable[[Any], Any]] = {
    **{name: partial(pa.input_stream, compression=name) for name in COMPRESSIONS},
    "xz": lambda file: _Xz(file),
}
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,  # a zip with a password, or with an unknown compression
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], Any] | None
    """None for a link. It works only until the next member is listed."""


class _TarHeader(tarfile.TarInfo):
    """`tarfile` sets aside whatever size a long name or an extended header declares."""

    def _proc_member(self, tar: tarfile.TarFile) -> Any:
        if self.type in b"LKxXg" and self.size > _STEP:
            raise tarfile.ReadError(f"a header declares {self.size:,} bytes")
        return super()._proc_member(tar)  # type: ignore[misc]


class _Xz:
    """`LZMAFile` has no limit on memory, and ends silently at padding or a damaged later stream."""

    def __init__(self, file: Any) -> None:
        self._file, self._stream = file, self._new_stream()

    @staticmethod
    def _new_stream() -> lzma.LZMADecompressor:
        return lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=_LZMA_DICTIONARY + _STEP)

    def readinto(self, buffer: Any) -> int:
        while True:
            packed = b""
            if self._stream.eof:
                rest = chain([self._stream.unused_data], iter(partial(self._file.read, 2**13), b""))
                if not (packed := next(filter(None, (it.lstrip(b"\0") for it in rest)), b"")):
                    return 0
                self._stream = self._new_stream()
            elif self._stream.needs_input and not (packed := self._file.read(2**13)):
                raise EOFError("it ends within a stream")
            if data := self._stream.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)


def read_parts(
    stored: io.BufferedReader, members: Collection[int], check_size: CheckSize
) -> Generator[tuple[str, io.BufferedReader]]:
    """The names and contents of the members at these places, or without any, of the file."""
    count = _counter(check_size)
    if not members:
        yield "", _decompressed(stored, count)
        return
    with _reporting_damage("archive"), closing(list_members(stored, check_size)) as listed:
        for place, member in enumerate(listed):
            if place in members and member.open:
                yield member.name, _decompressed(member.open(), count, "archive")


def list_members(stored: io.BufferedReader, check_size: CheckSize) -> Generator[Member]:
    """The members of a zip or tar archive, in its own order and without its folders."""
    container = container_of(stored.peek(SIGNATURE_BYTES))
    with _reporting_damage("archive"):
        if container == "zip":
            with zipfile.ZipFile(stored) as zipped:
                for entry in zipped.infolist():
                    if not entry.filename.endswith("/"):  # `is_dir` fails on an empty name
                        name = entry.filename.removeprefix("./")
                        yield Member(name, entry.file_size, partial(_unzipped, zipped, entry))
            return
        # A plain tar lets us seek past a member, and a compressed one has to be read through.
        file = stored if container == "tar" else _decompressed(stored, _counter(check_size))
        with tarfile.open(
            None,
            "r:" if file is stored else "r|",
            file,
            2**16,
            errors="replace",
            tarinfo=_TarHeader,
        ) as tar:
            for info in tar:
                if not info.isdir():
                    opener = partial(tar.extractfile, info) if info.isfile() else None
                    yield Member(info.name.removeprefix("./"), info.size, opener)


def check_zip(path: Path, check_size: CheckSize) -> None:
    """Refuse a zip whose members are longer than they declare, for a library that trusts them."""
    with _reporting_damage("archive"), zipfile.ZipFile(path) as zipped:
        check_size(sum(entry.file_size for entry in zipped.infolist()))
        for entry in zipped.infolist():
            # NumPy inflates an array piece by piece.
            if not (
                entry.filename.endswith(".npy") and entry.compress_type <= zipfile.ZIP_DEFLATED
            ):
                with _unzipped(zipped, entry) as member:
                    while member.read(_STEP):
                        pass


def _unzipped(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> io.BufferedReader:
    """`zipfile` bounds what one read expands to only for deflate, and then drops the excess."""

    def check_size(size: int) -> None:
        if size > entry.file_size:
            raise InputError(
                "The archive is damaged: a file is longer than declared. Pack it again."
            )

    def packed() -> IO[bytes]:
        raw = copy.copy(entry)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, entry.compress_size
        del raw.CRC
        return zipped.open(raw)

    if entry.compress_type == zipfile.ZIP_LZMA:  # for which `zipfile` takes no `memlimit`
        with packed() as header:
            if int.from_bytes(header.read(9)[5:], "little") > _LZMA_DICTIONARY:
                raise lzma.LZMAError(_PAST_DICTIONARY)
    if entry.compress_type == zipfile.ZIP_BZIP2:
        file: Any = bz2.BZ2File(packed())  # bzip2 has checksums of its own
    else:
        longer = copy.copy(entry)
        longer.file_size += 1
        file = zipped.open(longer)
    step = _LZMA_STEP if entry.compress_type == zipfile.ZIP_LZMA else _STEP
    return io.BufferedReader(_Counted(file, _counter(check_size), "archive", step))


def _counter(check_size: CheckSize) -> Callable[[int], None]:
    total = 0

    def count(size: int) -> None:
        nonlocal total
        check_size(total := total + size)

    return count


def _decompressed(
    file: Any, count: Callable[[int], None], packing: str | None = None
) -> io.BufferedReader:
    if (container := container_of(file.peek(SIGNATURE_BYTES))) in _OPENERS:
        packing = f"{container} file"
        file = _OPENERS[container](file)
    return io.BufferedReader(_Counted(file, count, packing))


class _Counted(io.RawIOBase):
    def __init__(
        self,
        file: Any,
        count: Callable[[int], None],
        packing: str | None,
        step: int = _LONGEST_READ,
    ) -> None:
        self._file, self._count, self._packing, self._step = file, count, packing, step

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._file.readinto(memoryview(buffer)[: self._step])
        except _DAMAGE:
            with _reporting_damage(self._packing):  # too slow to enter for every read
                raise
        self._count(size)
        return size


@contextmanager
def _reporting_damage(packing: str | None) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if packing is None or isinstance(error, InputError):
            raise
        if str(error).startswith(_PAST_DICTIONARY):
            raise InputError(
                f"The {packing} is damaged, or needs a dictionary past the limit of "
                f"{_LZMA_DICTIONARY // 2**20} MiB. Pack it again, with `xz -9` at most."
            ) from error
        raise InputError(
            f"The {packing} is damaged, cut short or locked ({error}). Upload it again."
        ) from error
