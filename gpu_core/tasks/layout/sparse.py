"""Sparse vectors as the dense ones that the search for neighbours takes."""

import numpy as np

from gpu_core.data.datasets import SparseVectors, Vectors
from gpu_core.ops.svd.axes import leading_axes
from gpu_core.ops.svd.cpu import HostAlgebra
from gpu_core.tasks.layout.footprint import dense_width


def densify(vectors: SparseVectors, cosine: bool) -> Vectors:
    """Where they would be too large, along their leading singular vectors, as in LSA."""
    matrix, width = vectors.matrix(), dense_width(vectors.counts)
    if width == vectors.width:
        return Vectors(vectors.ids, matrix.toarray())
    values = vectors.values.astype(np.float64)
    if cosine:  # or the longest rows would choose the axes
        matrix.data = values**2
        values /= np.repeat(np.sqrt(matrix.sum(axis=1)), np.diff(vectors.offsets))
    matrix.data = (values / np.abs(values).max(initial=1e-300)).astype(np.float32)
    algebra = HostAlgebra(exact=True)
    rows = algebra.matrix(matrix)
    return Vectors(vectors.ids, rows.times(leading_axes(algebra, rows, width, key=0)))
