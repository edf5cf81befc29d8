"""A file that is hashed and sent to the disk while its contents are still being made."""

import hashlib
import io
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gpu_core.data.background import write_back
from gpu_core.data.checksums import BlockHasher
from gpu_core.planning.buffers import CHUNK_BYTES

_BATCH_BYTES = 2**22  # waking two threads for each page would slow Parquet's encoder


class Sink(io.RawIOBase):
    """`write` returns before the data is used, so the caller must not change it afterwards.

    The checksums and the file are complete after `flush`, which also raises what writing raised.
    """

    def __init__(self, path: Path) -> None:
        self.sha256 = hashlib.sha256()
        self.blocks = BlockHasher()
        self._size = self._handed_over = 0
        self._waiting: list[Any] = []
        self._backlog: deque[tuple[int, list[Future[None]]]] = deque()
        self._hasher, self._writer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._file = path.open("wb")

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        self._waiting.append(data)
        self._size += (size := memoryview(data).nbytes)
        if self._size - self._handed_over >= _BATCH_BYTES:
            self._hand_over()
        return size

    def flush(self) -> None:
        self._hand_over()
        self._catch_up(self._size + 1)
        self._file.flush()

    def close(self) -> None:
        with self._file, self._hasher, self._writer:
            super().close()

    def _catch_up(self, position: int) -> None:
        while self._backlog and self._backlog[0][0] < position:
            for step in self._backlog.popleft()[1]:
                step.result()

    def _hand_over(self) -> None:
        pieces, self._waiting = self._waiting, []
        self._catch_up(self._handed_over - CHUNK_BYTES)
        steps = [self._hasher.submit(self._hash, pieces), self._writer.submit(self._store, pieces)]
        self._backlog.append((self._handed_over, steps))
        self._handed_over = self._size

    def _hash(self, pieces: list[Any]) -> None:
        for data in pieces:
            self.sha256.update(data)

    def _store(self, pieces: list[Any]) -> None:
        for data in pieces:
            self.blocks.update(data)
            write_back(self._file, self._file.write(data))
