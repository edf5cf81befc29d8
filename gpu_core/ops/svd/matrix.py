"""Products with a matrix on the host, dense or sparse."""

from functools import cached_property
from typing import Any

import numpy as np

from gpu_core.devices.cpu import products
from gpu_core.ops.sparse import cpu
from gpu_core.ops.sparse.csr import Csr


class HostMatrix:
    """`values` minus `center` in each row. It is implied, so that sparse values stay sparse."""

    def __init__(self, values: Any, center: np.ndarray | None = None, exact: bool = False) -> None:
        """`values` are a float32 array or a SciPy CSR one. `exact` is as in `products.multiply`."""
        self._values, self._exact = values, exact
        self._center = center if center is not None and center.any() else None
        self.width: int = values.shape[1]

    def times(self, table: np.ndarray) -> np.ndarray:
        """table[width, n] -> [rows, n]"""
        result = self._product(self._values, table)
        if self._center is not None:
            result -= self._center @ table
        return result

    def transposed_times(self, table: np.ndarray) -> np.ndarray:
        """table[rows, n] -> [width, n]"""
        result = self._product(self._transposed, table)
        if self._center is not None:
            result -= np.outer(self._center, table.sum(axis=0, dtype=np.float64).astype(np.float32))
        return result

    @cached_property
    def _transposed(self) -> Any:
        return self._values.T if isinstance(self._values, np.ndarray) else self._values.T.tocsr()

    def _product(self, left: Any, right: np.ndarray) -> np.ndarray:
        result = np.empty((left.shape[0], right.shape[1]), np.float32)
        if isinstance(left, np.ndarray):
            products.multiply(result[None], left[None], right[None], self._exact)
        else:
            indices = left.indices.astype(np.int32, copy=False)
            matrix = Csr(left.indptr.astype(np.int64), indices, left.data)
            cpu.multiply(result, matrix, np.ascontiguousarray(right), 0, result)
        return result
