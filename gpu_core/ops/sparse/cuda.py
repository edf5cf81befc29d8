"""Launching the sparse product."""

from gpu_core.devices.cuda.launch import Kernel
from gpu_core.devices.device import Array
from gpu_core.ops.sparse.csr import Csr
from gpu_core.ops.sparse.modules import COLUMNS_OF_A_LANE, PRODUCT


class CudaSparseProduct:
    def __init__(self) -> None:
        self._kernel = Kernel(PRODUCT, "multiply", 128)

    def __call__(
        self, result: Array, matrix: Csr[Array], table: Array, factor: float, addend: Array
    ) -> None:
        rows, width = result.shape
        spans = -(-width // (32 * COLUMNS_OF_A_LANE))
        arguments = (result, *matrix, table, float(factor), addend, rows, width, spans)
        self._kernel.for_each(32 * rows * spans, *arguments)
