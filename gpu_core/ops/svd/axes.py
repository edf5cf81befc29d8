"""Randomised subspace iteration (Halko et al. 2011), with the shifts of Feng et al. 2024."""

from functools import reduce
from typing import Protocol

import numpy as np

from gpu_core.devices.cpu.products import confine_blas
from gpu_core.devices.cpu.threads import in_parallel
from gpu_core.ops.svd.matrix import HostMatrix
from gpu_core.ops.svd.sizes import GRAM_ROWS, block_width, gram_pieces, iterations

_ROUNDING = 1e-13  # of squared lengths in float32, relative to the greatest


class Operator(Protocol):
    """As `HostMatrix`. `transposed_times` may overwrite its table."""

    width: int

    def times(self, table: np.ndarray) -> np.ndarray: ...

    def transposed_times(self, table: np.ndarray) -> np.ndarray: ...


def leading_axes(
    matrix: Operator, count: int, random: np.random.Generator, exact: bool = False
) -> np.ndarray:
    """float32[width, count]: the first right singular vectors, and zeros once they run out."""
    confine_blas()
    width, steps = matrix.width, iterations(matrix.width, count)
    if steps:
        basis = random.random((width, block_width(width, count)), np.float32)
        basis -= 0.5
        basis *= (12 / width) ** 0.5
    else:
        basis = np.eye(width, dtype=np.float32)
    for _ in range(steps):
        product = matrix.times(basis)
        # Lowering all eigenvalues by half of the block's least widens the ratios between them.
        basis *= -float(np.linalg.eigvalsh(_gram(product))[0]) / 2
        basis += matrix.transposed_times(product)
        basis = _orthonormal(basis, exact)
        del product
    directions = np.linalg.eigh(_gram(matrix.times(basis)))[1][:, ::-1][:, :count]
    directions = np.pad(directions, ((0, 0), (0, count - directions.shape[1])))
    axes = HostMatrix(basis, exact=exact).times(directions.astype(np.float32))
    # The signs would otherwise follow the rounding, which differs by back end.
    axes *= np.copysign(np.float32(1), axes.max(axis=0) + axes.min(axis=0))
    return axes


def _gram(table: np.ndarray) -> np.ndarray:
    """In float64. The pieces, and so the rounding, do not depend on the number of threads."""
    width = table.shape[1]

    def of_rows(first: int, end: int) -> np.ndarray:
        total = np.zeros((width, width))
        for start in range(first, end, GRAM_ROWS):
            rows = table[start : min(start + GRAM_ROWS, end)].astype(np.float64)
            total += rows.T @ rows
        return total

    return reduce(np.add, in_parallel(of_rows, len(table), gram_pieces(width)))


def _orthonormal(columns: np.ndarray, exact: bool) -> np.ndarray:
    """Through their Gram matrix, which is several times faster than QR. Dependent ones become 0."""
    squares, directions = np.linalg.eigh(_gram(columns))
    lengths = np.sqrt(np.where(squares > _ROUNDING * squares[-1], squares, np.inf))
    return HostMatrix(columns, exact=exact).times((directions / lengths).astype(np.float32))
