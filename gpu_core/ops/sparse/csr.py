"""A sparse matrix as a record, of buffers or of arrays."""

from typing import Generic, NamedTuple

from gpu_core.planning.buffers import T


class Csr(NamedTuple, Generic[T]):
    """Compressed sparse rows."""

    offsets: T
    """int64[rows + 1]"""

    indices: T
    """int32[entries]: each one's column."""

    values: T
    """float32[entries]"""
