"""FastRP's random vectors. Each follows from its node's id, and so outlasts a changed graph."""

import numpy as np
import pyarrow as pa

from gpu_core.devices.cpu import random
from gpu_core.devices.cpu.threads import in_parallel, kernel


def fill_random(table: np.ndarray, first: int, ids: pa.Array, key: int) -> None:
    """With plus or minus 1, from column `first` of table[nodes, n] on."""
    _, offsets, text = ids.buffers()
    names = np.frombuffer(offsets, np.int64)[ids.offset :].copy(), np.frombuffer(text, np.uint8)
    names[1].flags.writeable = False  # whoever holds them, so that one kernel serves
    in_parallel(lambda *rows: _fill(table, first, *names, key, *rows), len(table))


@kernel
def _fill(
    table: np.ndarray,
    first: int,
    offsets: np.ndarray,
    text: np.ndarray,
    key: int,
    a: int,
    b: int,
) -> None:
    stream = np.empty(1, np.uint64)
    for row in range(a, b):
        stream[0] = key
        for byte in text[offsets[row] : offsets[row + 1]]:
            random.start(stream, stream[0], np.int64(byte) + 1)
        for start in range(first, table.shape[1], 64):
            bits, some = random.bits(stream), table[row, start : start + 64]
            for i in range(len(some)):
                some[i] = 1 if (bits >> np.uint64(i)) & np.uint64(1) else -1
