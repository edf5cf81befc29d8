"""Guarding stored files while a query reads them in place.

Reading a mapped page that has been truncated away kills the process with SIGBUS, so changes to such
files are noticed and delayed. See "Leases" in fcntl(2).
"""

import fcntl
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple


class FolderState(NamedTuple):
    version: dict[str, tuple[int, int, int]]
    """It differs after any write to the folder's files."""

    is_quiet: bool
    """False if a writer may be at work already, so that the files must not be mapped in place."""


@contextmanager
def delaying_writers(folder: Path | None) -> Iterator[FolderState]:
    """Whoever wants to change one of the files waits until this ends, or for 45 s by default.

    A remote folder is None. Each query runs this, so it makes plain system calls.
    """
    descriptors, version, is_quiet = [], {}, True
    try:
        for name in _names(folder):
            try:
                descriptors.append(descriptor := os.open(f"{folder}/{name}", os.O_RDONLY))
            except OSError:  # it is gone, or reading it will tell what is wrong
                continue
            is_quiet &= _lease(descriptor)
            status = os.fstat(descriptor)
            version[name] = status.st_ino, status.st_size, status.st_ctime_ns
        yield FolderState(version, is_quiet)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _names(folder: Path | None) -> list[str]:
    with suppress(FileNotFoundError):
        return os.listdir(folder) if folder else []  # noqa: PTH208
    return []


def _lease(descriptor: int) -> bool:
    """False if the file is open for writing, or is on NFS, where another host could write."""
    if sys.platform == "linux":
        try:
            # A waiting writer is announced by a signal. SIGURG is ignored; the usual one is fatal.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:  # any other is for another user's file, or a disk without leases
            return not isinstance(error, BlockingIOError)
    return True
