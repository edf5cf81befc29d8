"""Noticing and delaying changes to files that are mapped in place.

Reading a mapped page that has been truncated away kills the process with SIGBUS.
"""

import fcntl
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

Version = frozenset[tuple[str, int, int, int]]


def version_of(folder: Path | None) -> Version:
    """It differs after any write to the folder's files. None is a folder that is not local."""
    found = set()
    for path in _files(folder):
        with suppress(FileNotFoundError):
            status = path.stat()
            found.add((path.name, status.st_ino, status.st_size, status.st_ctime_ns))
    return frozenset(found)


@contextmanager
def delaying_writers(folder: Path | None) -> Iterator[bool]:
    """Whoever wants to change one of the files waits until this ends, or for 45 s by default.

    Gives False if a writer may be at work already, so that the files must not be mapped in place.
    """
    with ExitStack() as stack:
        is_quiet = True
        for path in _files(folder):
            try:
                _take_read_lease(stack.enter_context(path.open("rb", buffering=0)))
            except BlockingIOError:  # open for writing, or on NFS, where another host could write
                is_quiet = False
            except OSError:  # gone, another user's, or on a file system that has no leases
                pass
        yield is_quiet


def _take_read_lease(file: BinaryIO) -> None:
    """See "Leases" in fcntl(2)."""
    if sys.platform == "linux":
        # A waiting writer is announced by a signal. SIGURG is ignored; the usual one is fatal.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)


def _files(folder: Path | None) -> list[Path]:
    return list(folder.glob("*")) if folder else []
