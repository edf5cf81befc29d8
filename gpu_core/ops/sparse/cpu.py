"""The sparse product on a CPU. A block of a result's row stays in registers while it is summed."""

from typing import Any

import numpy as np

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.ops.sparse.csr import Csr

_WORK_OF_A_PIECE = 2**21  # multiply-adds
_PIECES_PER_THREAD = 4
_ENTRIES_AHEAD = 12
_CACHED_BYTES = 2**22  # in a smaller table, prefetching only costs time
_LINE = 16  # numbers in a cache line


def multiply(
    result: np.ndarray,
    matrix: Csr[np.ndarray],
    table: np.ndarray,
    factor: float,
    addend: np.ndarray,
) -> None:
    """A `SparseProduct`. Pieces have equal numbers of entries, since a few rows may hold most."""
    entries = int(matrix.offsets[-1])
    pieces = min(entries * table.shape[1] // _WORK_OF_A_PIECE, _PIECES_PER_THREAD * THREADS)
    operands = (result, matrix, table, np.float32(factor), addend)

    def multiply_entries(first: int, end: int) -> None:
        _multiply(operands, *np.searchsorted(matrix.offsets[:-1], [first, end]))

    in_parallel(multiply_entries, entries + 1, pieces)


@kernel
def _multiply(operands: Any, first: int, end: int) -> None:
    width = operands[0].shape[1]
    for row in range(first, end):
        column = 0
        while column + 64 <= width:
            column = _sum_block(operands, row, column, simd.zeros(64), 64)
        if column + 32 <= width:
            column = _sum_block(operands, row, column, simd.zeros(32), 32)
        while column + 8 <= width:
            column = _sum_block(operands, row, column, simd.zeros(8), 8)
        while column < width:
            column = _sum_block(operands, row, column, simd.zeros(1), 1)


@inlined
def _sum_block(operands: Any, row: int, column: int, total: Any, lanes: int) -> int:
    """`total` is a vector of `lanes` zeros. Returns the column after the block."""
    result, (offsets, indices, values), table, factor, addend = operands
    prefetches, last = 4 * table.size > _CACHED_BYTES, len(indices) - 1
    for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
        if prefetches:
            later = indices[min(np.int64(entry) + _ENTRIES_AHEAD, last)]
            for line in range(0, lanes, _LINE):
                simd.prefetch(table, later, column + line, False)
        term = simd.load(table, indices[entry], column, total)
        total = simd.multiply_add(values[entry], term, total)
    if factor:
        total = simd.multiply_add(factor, simd.load(addend, row, column, total), total)
    simd.store(result, row, column, total)
    return column + lanes
