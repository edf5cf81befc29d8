"""A sparse matrix as a record, of buffers or of arrays."""

from typing import Any, Generic, NamedTuple

from gpu_core.planning.buffers import Buffer, T


class Csr(NamedTuple, Generic[T]):
    """Compressed sparse rows."""

    offsets: T
    """int64[rows + 1]"""

    indices: T
    """int32[entries]: each one's column."""

    values: T
    """float32[entries]"""


def csr_buffers(owner: str, rows: int, entries: int) -> Csr[Buffer]:
    return Csr(
        Buffer(f"{owner}.offsets", (rows + 1,), "int64"),
        Buffer(f"{owner}.indices", (entries,), "int32"),
        Buffer(f"{owner}.values", (entries,)),
    )


def csr_of(matrix: Any) -> Csr[Any]:
    """The arrays of a SciPy CSR matrix of float32."""
    return Csr(
        matrix.indptr.astype("int64"), matrix.indices.astype("int32", copy=False), matrix.data
    )
