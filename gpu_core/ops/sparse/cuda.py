"""Launching the sparse product."""

import numpy as np

from gpu_core.devices.cuda.launch import Kernel, structure
from gpu_core.devices.device import Array
from gpu_core.ops.sparse.csr import Csr
from gpu_core.ops.sparse.kernels import COLUMNS_OF_A_LANE, PRODUCT, WARPS

# A longer segment spends less on finding its rows, but more segments share the cores more evenly.
_PATHS, _SEGMENTS = (2**16, 2**18, 2**22, 2**24), (32, 128, 128, 512)


class CudaSparseProduct:
    def __init__(self) -> None:
        self._kernel = Kernel(PRODUCT, "multiply", 32 * WARPS)

    def __call__(
        self, result: Array, matrix: Csr[Array], table: Array, factor: float, addend: Array
    ) -> None:
        rows, width = result.shape
        path = rows + len(matrix.indices)
        segment = int(np.interp(path, _PATHS, _SEGMENTS))
        blocks = (-(-path // (WARPS * segment)), -(-width // (32 * COLUMNS_OF_A_LANE)))
        operands = (result, structure(*matrix), table, float(factor), addend)
        self._kernel(blocks, *operands, rows, width, segment)
