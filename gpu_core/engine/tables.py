"""A table on the host."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpu_core.planning.buffers import CHUNK_BYTES, Column


@dataclass(frozen=True)
class HostTable:
    """Addressed by node, whatever order the partitions keep its rows in."""

    values: np.ndarray
    """[at least `count`, at least `dim`]"""

    count: int
    dim: int
    row_of_node: np.ndarray | None = None
    """Each node's row in `values`, or None when row and node are the same."""

    columns: Mapping[Column, np.ndarray] = field(default_factory=dict)
    """During training, all that are trained: `values` and the optimizer's state."""

    share: np.ndarray | None = None
    """The ascending nodes of one worker's share, which is then addressed by places among them."""

    @classmethod
    def of(cls, vectors: np.ndarray) -> "HostTable":
        return cls(vectors, len(vectors), vectors.shape[1])

    def rows(self, nodes: slice | np.ndarray) -> slice | np.ndarray:
        return nodes if self.row_of_node is None else self.row_of_node[nodes]

    def vectors(self, nodes: slice | np.ndarray) -> np.ndarray:
        """float32[len(nodes), dim]"""
        return np.ascontiguousarray(self.values[self.rows(nodes), : self.dim], np.float32)

    def __getitem__(self, nodes: Any) -> np.ndarray:
        """The same as `vectors`, so that a table can stand where a matrix does."""
        return self.vectors(nodes)

    def __len__(self) -> int:
        return self.count

    @property
    def shape(self) -> tuple[int, int]:
        return self.count, self.dim

    def chunks(self, count: int | None = None) -> Iterator[slice]:
        """Ranges of nodes, or of `count` other things, whose vectors are small enough to copy."""
        count = self.count if count is None else count
        size = max(1, CHUNK_BYTES // (4 * self.values[:1].size))
        return (slice(start, min(start + size, count)) for start in range(0, count, size))


Tables = Mapping[str, HostTable]
"""The host's tables, by the name of their `TableSpec`."""
