"""Randomised subspace iteration (Halko et al. 2011), with the shifts of Feng et al. 2024."""

from typing import Protocol

import numpy as np

from gpu_core.devices.cpu.products import confine_blas
from gpu_core.ops.svd.matrix import HostMatrix
from gpu_core.ops.svd.sizes import block_width, iterations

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
        basis = random.standard_normal((width, block_width(width, count)), np.float32)
        basis /= width**0.5
    else:
        basis = np.eye(width, dtype=np.float32)
    for _ in range(steps):
        product = matrix.times(basis)
        # Lowering all eigenvalues by half of the block's least widens the ratios between them.
        shift = float(np.linalg.eigvalsh(_gram(product, exact))[0]) / 2
        basis = _orthonormal(matrix.transposed_times(product) - shift * basis)
        del product
    directions = np.linalg.eigh(_gram(matrix.times(basis), exact))[1]
    axes = basis @ directions[:, ::-1][:, :count].astype(np.float32)
    # The signs would otherwise follow the rounding, which differs by back end.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return np.pad(axes, ((0, 0), (0, count - axes.shape[1])))


def _gram(table: np.ndarray, exact: bool) -> np.ndarray:
    return HostMatrix(table, exact=exact).transposed_times(table).astype(np.float64)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """Through their Gram matrix, which is several times faster than QR. Dependent ones become 0."""
    wide = columns.astype(np.float64)
    squares, directions = np.linalg.eigh(wide.T @ wide)
    lengths = np.sqrt(np.where(squares > _ROUNDING * squares[-1], squares, np.inf))
    return columns @ (directions / lengths).astype(np.float32)
