"""Storage in a folder that the API and all workers share. Datasets are read in place."""

import os
import shutil
import tempfile
from asyncio import to_thread
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from gpu_core.data.background import BatchedWriter, write_back
from jobstore.storage.base import CHUNK_BYTES, Location, Storage, reporting_full_disk

Version = frozenset[tuple[str, int, int, int]]


class FolderStorage(Storage):
    def __init__(self, location: Location) -> None:
        self._root = Path(location.url.removeprefix("file://")).resolve()
        self._root.mkdir(parents=True, exist_ok=True)
        # On the same file system, publishing is a rename.
        self.scratch = Path(location.scratch_dir or self._root) / "scratch"

    async def write(self, key: str, chunks: AsyncIterator[bytes]) -> None:
        path = self._root / key
        with reporting_full_disk(self._root):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                writer = BatchedWriter(lambda data: write_back(file, file.write(data)))
                async for chunk in chunks:
                    if writer.add(chunk):
                        await to_thread(writer.hand_over)
                await to_thread(writer.finish)
            await to_thread(self._sync, path.parent)

    def read(self, key: str, start: int, stop: int) -> Iterator[bytes]:
        return _chunks(self.open(key), start, stop)

    def open(self, key: str) -> BinaryIO:
        return (self._root / key).open("rb")

    def fetch(self, key: str, spare: Path) -> Path:
        return self._root / key

    def in_place(self, key: str) -> Path:
        return self._root / key

    def publish(self, folder: Path, key: str) -> None:
        target = self._root / key
        with reporting_full_disk(self._root):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(folder, target, copy_function=shutil.copyfile)
            self._sync(target)

    def folders(self, key: str) -> list[str]:
        return [f"{key}/{path.name}" for path in (self._root / key).glob("*/")]

    def delete(self, key: str) -> None:
        shutil.rmtree(self._root / key, ignore_errors=True)

    def check(self) -> None:
        with tempfile.TemporaryFile(dir=self._root) as file:
            file.write(b"ready")

    def _sync(self, folder: Path) -> None:
        """Without this, a power cut could leave a committed row that points at empty files."""
        parents = [parent for parent in folder.parents if parent.is_relative_to(self._root)]
        with ThreadPoolExecutor() as threads:  # side by side, they share the journal's commits
            list(threads.map(_sync, [*folder.rglob("*"), folder, *parents]))


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _chunks(file: BinaryIO, start: int, stop: int) -> Iterator[bytes]:
    with file:
        file.seek(start)
        while chunk := file.read(min(CHUNK_BYTES, stop - file.tell())):
            yield chunk


def version_of(folder: Path | None) -> Version:
    """A value that differs after any write to a folder's files. A remote folder is None."""
    found = set()
    for path in _files(folder):
        with suppress(FileNotFoundError):
            status = path.stat()
            found.add((path.name, status.st_ino, status.st_size, status.st_ctime_ns))
    return frozenset(found)


def _files(folder: Path | None) -> list[Path]:
    return list(folder.glob("*")) if folder else []
