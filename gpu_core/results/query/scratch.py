"""Data as long as the table, which the system can page out."""

import errno
import mmap
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from gpu_core.results.query.chunks import chunks

_MOST_IN_MEMORY = 2**25


def spilled(make: Callable[[], Iterable[bytes]], folder: Path | None) -> memoryview:
    """The pieces that `make` gives, in a nameless file. On a full disk, a few stay in memory."""
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder) as file:
            file.writelines(make())
            file.flush()
            return memoryview(mmap.mmap(file.fileno(), 0))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        whole = bytearray()
        for piece in make():
            whole += piece
            if len(whole) > _MOST_IN_MEMORY:
                raise
        return memoryview(whole)


def on_disk(count: int, width: int, dtype: type[np.generic], folder: Path | None) -> np.ndarray:
    """Zeros. They are written out, so that a full disk is an error here and not a signal later."""
    row_bytes = width * np.dtype(dtype).itemsize
    sizes = [row_bytes * (part.stop - part.start) for part in chunks(count, row_bytes)]
    return np.frombuffer(spilled(lambda: map(bytes, sizes), folder), dtype).reshape(count, width)
