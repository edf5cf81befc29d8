"""Scratch files that one of an API's processes makes, and all of them map.

A decoded table or a copy from a bucket can be gigabytes, on the disk and in the page cache. The
files' names are only a cache: any process may remove them, and the maps stay.
"""

import fcntl
import os
import secrets
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

import pyarrow as pa

from gpu_core.results.files import mapped
from jobstore.storage import layout

Content = TypeVar("Content")


class SharedFiles:
    """Those of one job. A method gives None if it cannot share, as on a full disk."""

    def __init__(self, scratch: Path, job_id: str, token: str) -> None:
        """`token` is new with each start of the API, so nothing from before a crash is used."""
        self._job_id = job_id
        self._folder = scratch / layout.copy_name(job_id, token)

    def load(
        self, name: str, make: Callable[[Path], Path], load: Callable[[Path], Content]
    ) -> Content | None:
        """`make` may fill the path that it is given. It returns the file or folder to load."""
        path, spare = self._folder / name, self._folder / f"{name}.{secrets.token_hex(8)}"
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / f"{name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                try:
                    if not path.exists():
                        made = make(spare)
                        _check_in_place(lock)
                        made.rename(path)
                    return load(path)
                finally:
                    shutil.rmtree(spare, ignore_errors=True)
                    spare.unlink(missing_ok=True)
                    _check_in_place(lock)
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
        """Also those of earlier starts. A folder is moved first, so that its files go at once."""
        scratch = self._folder.parent
        for folder in list(scratch.glob(layout.copy_name(self._job_id, "*"))):
            with suppress(OSError):
                moved = scratch / layout.copy_name(self._job_id, secrets.token_hex(8))
                shutil.rmtree(folder.rename(moved), ignore_errors=True)


def _check_in_place(lock: IO[str]) -> None:
    """Raises if the lock's folder has been removed, since what was read there may be incomplete."""
    if not os.path.samestat(os.fstat(lock.fileno()), Path(lock.name).stat()):
        raise FileNotFoundError(lock.name)
