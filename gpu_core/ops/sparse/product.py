"""Opening the sparse product on a device, and transposing its matrix by a counting sort."""

from itertools import pairwise
from typing import Any

import numpy as np

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.devices.device import Device
from gpu_core.ops.sparse.csr import Csr
from gpu_core.ops.sparse.kernels import SparseProduct

_ENTRIES_OF_A_PIECE = 2**17
_AHEAD = 16


def open_product(device: Device) -> SparseProduct:
    """Call it, and what it returns, inside `device.active`."""
    if device.kind == "cuda":
        from gpu_core.ops.sparse.cuda import CudaSparseProduct

        return CudaSparseProduct()
    from gpu_core.ops.sparse.cpu import multiply

    return multiply


def transposed(matrix: Csr[np.ndarray], columns: int) -> Csr[np.ndarray]:
    """Each row's indices ascend. Empty `values` stay empty."""
    offsets, indices, values = matrix
    # Each piece has a counter for every column. Together they stay smaller than the indices.
    pieces = max(min(len(indices) // max(_ENTRIES_OF_A_PIECE, 2 * columns), THREADS), 1)
    rows = np.searchsorted(offsets, np.arange(pieces + 1) * len(indices) // pieces)
    spans, places = list(pairwise(rows)), np.zeros((pieces, columns), np.int64)
    own = np.split(indices, offsets[rows[1:]])
    in_parallel(lambda i, _: _count(own[i], places[i]), pieces, pieces)
    result = Csr(_to_places(places), np.empty(len(indices), np.int32), np.empty_like(values))
    in_parallel(lambda i, _: _scatter(matrix, *spans[i], places[i], result), pieces, pieces)
    return result


def column_sizes(indices: np.ndarray, columns: int) -> np.ndarray:
    """`np.bincount`, which would first copy the indices to a wider type."""
    _count(indices, sizes := np.zeros(columns, np.int64))
    return sizes


@kernel
def _count(indices: np.ndarray, counts: np.ndarray) -> None:
    for entry in range(len(indices)):
        simd.prefetch_item(counts, indices[min(entry + 2 * _AHEAD, len(indices) - 1)])
        counts[indices[entry]] += 1


@kernel
def _to_places(counts: np.ndarray) -> np.ndarray:
    """Replaces each count by the place of the first that it counted, and returns the offsets."""
    offsets, total = np.zeros(counts.shape[1] + 1, np.int64), 0
    for column in range(counts.shape[1]):
        for piece in range(len(counts)):
            counts[piece, column], total = total, total + counts[piece, column]
        offsets[column + 1] = total
    return offsets


@inlined
def _prefetch(indices: np.ndarray, entry: int, places: np.ndarray, result: Any) -> None:
    """The place of a later entry, and where a sooner one will go."""
    if entry + 2 * _AHEAD < len(indices):
        simd.prefetch_item(places, indices[entry + 2 * _AHEAD])
        simd.prefetch_item(result.indices, places[indices[entry + _AHEAD]])
        if len(result.values):
            simd.prefetch_item(result.values, places[indices[entry + _AHEAD]])


@kernel
def _scatter(matrix: Any, first: int, end: int, places: np.ndarray, result: Any) -> None:
    offsets, indices, values = matrix
    for row in range(first, end):
        for entry in range(offsets[row], offsets[row + 1]):
            _prefetch(indices, entry, places, result)
            place = places[indices[entry]]
            places[indices[entry]], result.indices[place] = place + 1, row
            if len(values):
                result.values[place] = values[entry]
