"""Finding the files that are the parts of one table."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from graphkiln.client.buckets import locate, reporting
from graphkiln.client.errors import NoFileError

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, FileSystem

_WILDCARD = re.compile(r"[*?[]")
_PART_BYTES = 2**26
REQUESTS_AT_ONCE = 16
"""To a bucket, which is slow to begin each answer."""


class Part(NamedTuple):
    name: str
    size: int | None
    """A pipe has none."""

    open: Callable[[], Any]
    is_remote: bool = False


def find_parts(locations: Iterable[str | Path]) -> list[Part]:
    """The files that paths, folders and globs name, in order and each once, but no hidden ones."""
    found: dict[str, Part] = {}
    for location in locations:
        with reporting(location):
            system, path = locate(location)
            files = sorted(_files(system, path), key=lambda info: info.path)
        if not files:
            where = "in " * _is_folder(system.get_file_info(path))
            raise NoFileError(f"There is no file {where}{location}. Check the path.")
        for info in files:
            # Unlike a stream, this does not decompress.
            opener = partial(system.open_input_file, info.path)
            found[info.path] = Part(
                info.path.lstrip("/"), info.size, opener, system.type_name != "local"
            )
    folder = posixpath.commonpath([posixpath.dirname(part.name) for part in found.values()])
    return [part._replace(name=part.name[len(folder) :].lstrip("/")) for part in found.values()]


def scan_parts(dataset: Any) -> Iterator[Part]:
    """A pyarrow dataset's rows as Parquet. Its own files lack its filter and partition columns."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    batches = iter(dataset.to_batches())
    for number in count():
        file, has_rows = pa.BufferOutputStream(), False
        with pq.ParquetWriter(file, dataset.schema) as writer:
            while file.tell() < _PART_BYTES and (batch := next(batches, None)) is not None:
                writer.write_batch(batch)
                has_rows |= batch.num_rows > 0
        if number and not has_rows:
            return
        content = file.getvalue()
        yield Part(f"part-{number:05}.parquet", content.size, partial(pa.BufferReader, content))


def _files(system: "FileSystem", path: str) -> Iterator["FileInfo"]:
    if (info := system.get_file_info(path)).is_file:
        yield info
        return
    pattern: list[str] = []
    while _WILDCARD.search(path) and not _is_folder(system.get_file_info(path)):
        path, last = posixpath.split(path)
        pattern.insert(0, last)
    yield from _matching(system, path, pattern)


def _matching(system: "FileSystem", folder: str, pattern: list[str]) -> Iterator["FileInfo"]:
    """One level at a time, so that a glob lists no more than it must. A folder matches whole."""
    from pyarrow.fs import FileSelector

    def listed(folder: str) -> list["FileInfo"]:
        return system.get_file_info(FileSelector(folder, allow_not_found=True))

    level = [(folder, pattern)]
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        while level:
            listings, deeper = threads.map(listed, [folder for folder, _ in level]), []
            for (folder, pattern), infos in zip(level, listings, strict=True):
                first, *rest = pattern or ["*"]
                if first == "**":
                    deeper.append((folder, rest))
                for info in infos:
                    if info.base_name.startswith(".") or not fnmatchcase(info.base_name, first):
                        continue
                    if _is_folder(info):
                        deeper.append((info.path, pattern if first == "**" else rest))
                    elif info.is_file and not rest:
                        yield info
            level = deeper


def _is_folder(info: "FileInfo") -> bool:
    return info.type.name == "Directory"
