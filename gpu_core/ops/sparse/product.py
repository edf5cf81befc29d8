"""What the sparse product takes, and the choice of its back end."""

from typing import Protocol

from gpu_core.devices.device import Array, Device
from gpu_core.ops.sparse.csr import Csr


class SparseProduct(Protocol):
    def __call__(
        self, result: Array, matrix: Csr[Array], table: Array, factor: float, addend: Array
    ) -> None:
        """result[rows, width] = matrix @ table[columns, width] + factor * addend[rows, width].

        All are contiguous, and `result` is not `table`. With a `factor` of 0, `addend` is not
        read. The rounding does not depend on the width or on the number of threads.
        """


def open_product(device: Device) -> SparseProduct:
    """Call it, and what it returns, inside `device.active`."""
    if device.kind == "cuda":
        from gpu_core.ops.sparse.cuda import CudaSparseProduct

        return CudaSparseProduct()
    from gpu_core.ops.sparse.cpu import multiply

    return multiply
