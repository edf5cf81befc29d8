"""An upload's bytes: one file as it is, or the parts of a table as a tar archive."""

import re
import tarfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from gpu_core.spec.errors import InputError
from graphkiln.client.buckets import is_url
from graphkiln.client.parts import REQUESTS_AT_ONCE, Part, find_parts, scan_parts

Data = Any
"""A file, folder, glob or URL, a list of those, or a pyarrow dataset."""

_CHUNK_BYTES = 2**20
_RANGE_BYTES = 2**23
_ARCHIVE_END = bytes(2 * tarfile.BLOCKSIZE)


def is_arrow_dataset(data: Data) -> bool:
    return hasattr(data, "get_fragments")


class Body:
    """The bytes to upload. They depend only on the files, so a service can tell a repeat."""

    def __init__(self, data: Data) -> None:
        self.path: Path | None = None
        """If it is one local file or pipe."""

        self.size: int | None = None
        self.is_repeatable = self.is_archive = True
        self._remote: list[Part] = []
        self._parts: Callable[[], Iterable[Part]]
        if data is None:  # as when only old events are dropped from a base
            self.name, self._parts, self.size, self.is_archive = "no file", list, 0, False
            return
        if is_arrow_dataset(data):
            self.name, self._parts = "dataset", partial(scan_parts, data)
            return
        given = [data] if isinstance(data, str | PathLike) else data
        locations = [fspath(each) for each in given]
        if not locations:
            raise InputError("The list of files is empty.")
        if len(locations) == 1 and (path := Path(locations[0])).exists() and not path.is_dir():
            self.path, self.is_repeatable = path, path.is_file()
            size = path.stat().st_size if path.is_file() else None
            parts = [Part(path.name, size, partial(path.open, "rb"))]
        else:
            parts = find_parts(locations)
        self._parts, self.is_archive = parts.copy, len(parts) > 1
        self._remote = [part for part in parts if part.is_remote]
        if self.is_archive:
            self.name = re.split(r"[/\\]", locations[0].rstrip("/\\"))[-1]
            self.name += f" and {len(locations) - 1} more" * (len(locations) > 1)
            self.size = sum(_archived_size(part) for part in parts) + len(_ARCHIVE_END)
        else:
            self.name, self.size = parts[0].name, parts[0].size

    def __iter__(self) -> Iterator[bytes]:
        ranges = _fetched(self._remote)
        for part in self._parts():
            if self.is_archive:
                yield _header(part)
            yield from islice(ranges, len(_starts(part))) if part.is_remote else _content(part)
            if self.is_archive:
                yield _padding(part)
        if self.is_archive:
            yield _ARCHIVE_END


def local_copy(folder: str | Path, name: str, scratch: Path) -> Path:
    """A folder's file. That of a URL is copied into `scratch`."""
    if not is_url(folder):
        return Path(folder, name)
    with (scratch / name).open("wb") as file:
        file.writelines(Body(f"{folder}/{name}"))
    return scratch / name


def _content(part: Part) -> Iterator[bytes]:
    size = 0
    with part.open() as file:
        while chunk := file.read(_CHUNK_BYTES):
            size += len(chunk)
            if part.size is not None and size > part.size:
                break
            yield chunk
    _check_size(part, size)


def _fetched(parts: list[Part]) -> Iterator[bytes]:
    """Each range of these parts in turn. The later ones are requested meanwhile."""
    from gpu_core.data.threads import map_ahead  # commands start faster without Arrow

    def fetch(task: tuple[Part, int]) -> bytes:
        part, start = task
        with part.open() as file:
            _check_size(part, file.size())
            return file.read_at(min(_RANGE_BYTES, file.size() - start), start)

    tasks = ((part, start) for part in parts for start in _starts(part))
    yield from map_ahead(fetch, tasks, REQUESTS_AT_ONCE)


def _starts(part: Part) -> range:
    return range(0, part.size or 0, _RANGE_BYTES)


def _check_size(part: Part, size: int) -> None:
    if part.size not in (None, size):
        raise InputError(f"{part.name} changed while it was sent. Wait until it is complete.")


def _header(part: Part) -> bytes:
    """A part's header in the archive, with no time and no owner."""
    entry = tarfile.TarInfo(part.name)
    entry.size = part.size or 0
    return entry.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _padding(part: Part) -> bytes:
    return bytes(-(part.size or 0) % tarfile.BLOCKSIZE)


def _archived_size(part: Part) -> int:
    return len(_header(part)) + (part.size or 0) + len(_padding(part))
