"""Arrays as long as the table, which the system can page out."""

from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from gpu_core.results.query.chunks import chunks


def on_disk(count: int, width: int, dtype: type[np.generic], folder: Path | None) -> np.ndarray:
    """Zeros, in a nameless file."""
    row_bytes = width * np.dtype(dtype).itemsize
    with TemporaryFile(dir=folder) as file:
        # Written out, so that a full disk is an error here and not a signal later.
        file.writelines(
            bytes(row_bytes * (part.stop - part.start)) for part in chunks(count, row_bytes)
        )
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+", shape=(count, width)))
