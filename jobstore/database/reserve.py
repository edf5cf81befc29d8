"""Disk space kept beside a SQLite database. Deleting frees space, but must first be recorded."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Engine

MOST_BYTES = 2**23


class DiskReserve:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._file = Path(f"{engine.url.database}-reserve")
        self._lock = threading.Lock()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """On a disk that is nearly full, the space is free meanwhile."""
        if self._file.exists() and shutil.disk_usage(self._file.parent).free > 4 * MOST_BYTES:
            yield
            return
        with self._lock:
            self._file.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._refill()

    def _refill(self) -> None:
        # After a checkpoint, later writes reuse the log's space and need no more.
        with suppress(sqlite3.OperationalError), closing(self._engine.raw_connection()) as raw:
            raw.cursor().execute("PRAGMA wal_checkpoint")
        disk = shutil.disk_usage(self._file.parent)
        size = min(MOST_BYTES, disk.free // 2, disk.total // 16)
        with suppress(OSError):  # something else has taken the space
            self._file.write_bytes(os.urandom(2**16) * (size // 2**16))  # zeros might take none
