"""Scratch files that one of an API's processes makes, and all of them map.

A decoded table or a copy from a bucket can be gigabytes, on the disk and in the page cache. The
files' names are only a cache: any process may remove them, and the maps stay.
"""

import fcntl
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from gpu_core.results.files import mapped
from jobstore.storage import layout

Content = TypeVar("Content")


class SharedFiles:
    """Those of one job. A method gives None if it cannot share, as on a full disk."""

    def __init__(self, scratch: Path, job_id: str, token: str) -> None:
        """`token` is new with each start of the API, so nothing from before a crash is used."""
        self._folder = scratch / layout.copy_name(job_id, token)
        self._any_start = layout.copy_name(job_id, "*")

    def load(
        self, name: str, make: Callable[[Path], Path], load: Callable[[Path], Content]
    ) -> Content | None:
        """`make` may fill the path that it is given. It returns the file or folder to load."""
        path, spare = self._folder / name, self._folder / f"{name}.part"
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / f"{name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                try:
                    if not path.exists():
                        make(spare).rename(path)
                    return load(path)
                finally:
                    shutil.rmtree(spare, ignore_errors=True)
                    spare.unlink(missing_ok=True)
        return None

    def map(
        self, name: str, pieces: Callable[[], Iterable[bytes | memoryview]]
    ) -> pa.Buffer | None:
        def write(path: Path) -> Path:
            with path.open("wb") as file:
                file.writelines(pieces())
            return path

        return self.load(name, write, lambda path: mapped(path.open("rb")))

    def remove(self) -> None:
        for folder in self._folder.parent.glob(self._any_start):
            shutil.rmtree(folder, ignore_errors=True)
