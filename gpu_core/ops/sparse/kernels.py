"""What the sparse product needs from a back end, and its CUDA source. Needs no GPU."""

from typing import Protocol

from gpu_core.devices.cuda.source import Module
from gpu_core.devices.device import Array
from gpu_core.ops.sparse.csr import Csr

WARPS, COLUMNS_OF_A_LANE = 8, 2
PRODUCT = Module.of(
    "ops/sparse/product.cu",
    WARPS=WARPS,
    COLUMNS_OF_A_LANE=COLUMNS_OF_A_LANE,
    ROWS_AT_ONCE=4,
    BLOCKS_AT_ONCE=8,
)


class SparseProduct(Protocol):
    def __call__(
        self, result: Array, matrix: Csr[Array], table: Array, factor: float, addend: Array
    ) -> None:
        """result[rows, width] = matrix @ table[columns, width] + factor * addend[rows, width].

        All are contiguous, and `result` is not `table`. With a `factor` of 0, `addend` is not
        read. The rounding does not depend on the width or on the number of threads.
        """
