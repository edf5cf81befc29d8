"""A table on the host."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from gpu_core.planning.footprint import CHUNK_BYTES, Table


@dataclass(frozen=True)
class HostTable:
    """Addressed by node, whatever order the partitions keep its rows in."""

    declared: Table
    columns: dict[str, np.ndarray]
    """The trained ones."""

    row_of_node: np.ndarray | None = None

    def rows(self, nodes: slice | np.ndarray) -> slice | np.ndarray:
        return nodes if self.row_of_node is None else self.row_of_node[nodes]

    def vectors(self, nodes: slice | np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.columns["values"][self.rows(nodes), : self.declared.dim])

    def chunks(self, count: int | None = None) -> Iterator[slice]:
        """Ranges of nodes, or of `count` other things, whose vectors are small enough to copy."""
        count = self.declared.rows if count is None else count
        size = max(1, CHUNK_BYTES // self.columns["values"][:1].nbytes)
        return (slice(start, min(start + size, count)) for start in range(0, count, size))


Tables = Mapping[str, HostTable]
