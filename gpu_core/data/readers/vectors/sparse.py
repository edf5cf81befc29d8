"""A SciPy sparse matrix as vectors, which stay sparse."""

from typing import Any

import numpy as np

from gpu_core.data.datasets import SparseVectors
from gpu_core.data.readers.formats.matrices import load_npz
from gpu_core.data.readers.source import Source
from gpu_core.data.readers.vectors.collect import ArrayRows, check_shape, not_finite, row_numbers


def read_npz_vectors(source: Source, _: object) -> SparseVectors:
    matrix = load_npz(source)
    check_shape(source, *matrix.shape)
    source.read_as.update(shape="{} x {}".format(*matrix.shape), sparse=True)
    return sparse_vectors(matrix)


def sparse_vectors(matrix: Any) -> SparseVectors:
    """Of any SciPy format and real type. Repeated entries are added."""
    rows = matrix.astype(np.float64, casting="same_kind").tocsr()
    rows.sum_duplicates()
    with np.errstate(over="ignore"):
        values = rows.data.astype(np.float32)
    if not (finite := np.isfinite(values)).all():
        entry = int(finite.argmin())
        row = int(np.searchsorted(rows.indptr, entry, "right")) - 1
        problem = not_finite(rows.data[entry], rows.indices[entry], rows.shape[1])
        raise ArrayRows.of(row, 1).error(0, problem)
    rows.data = values
    rows.eliminate_zeros()
    offsets, indices = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
    return SparseVectors(row_numbers(rows.shape[0]), offsets, indices, rows.data, rows.shape[1])
