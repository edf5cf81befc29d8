"""What a truncated SVD needs from a back end. Its tables are float32 and contiguous."""

from typing import Any, Protocol

import numpy as np

from gpu_core.devices.device import Array
from gpu_core.ops.svd.buffers import MatrixBuffers


class Operator(Protocol):
    """A matrix, or what acts like one. A result lasts until the next product."""

    width: int

    def times(self, table: Array) -> Array:
        """table[width, n] -> [rows, n]"""

    def transposed_times(self, table: Array) -> Array:
        """table[rows, n] -> [width, n]. It may overwrite `table`."""


class Algebra(Protocol):
    """It holds one basis, which each of the three methods that return one replaces."""

    def matrix(
        self, values: Any, center: np.ndarray | None, room: MatrixBuffers[Array] | None
    ) -> Operator:
        """`values`, an array or a SciPy CSR one, minus `center` in each row.

        The difference is implied, so that sparse values stay sparse. The host needs no `room`.
        """

    def given_basis(self, columns: np.ndarray) -> Array: ...

    def random_basis(self, shape: tuple[int, int], scale: float, key: int) -> Array:
        """Uniform within plus or minus `scale`."""

    def mixed_basis(self, table: Array, mix: np.ndarray) -> Array:
        """table[width, n] @ mix"""

    def gram(self, table: Array) -> np.ndarray:
        """table.T @ table, in float64."""

    def read(self, table: Array) -> np.ndarray: ...
