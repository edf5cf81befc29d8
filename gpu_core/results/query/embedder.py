"""How a job's model places a node that it never saw."""

from collections.abc import Callable

import numpy as np

from gpu_core.results.query.chunks import chunks
from gpu_core.results.query.schemas import NewNode


class InvalidNodeError(Exception):
    """Only this node of a batch gets no vector."""


class Embedder:
    """At the weighted mean of its neighbours' rows of `table`."""

    def __init__(self, table: np.ndarray) -> None:
        self._table = table

    def vector(self, node: NewNode, rows: np.ndarray, warn: Callable[[str], None]) -> np.ndarray:
        """`rows` are those of `node.neighbors`."""
        if not len(rows):
            raise InvalidNodeError("This job places a node by its `neighbors`. Give at least one.")
        if node.features is not None:
            warn("This job had no features, so only the neighbours were used.")
        return self._mean(node, rows)

    def _mean(self, node: NewNode, rows: np.ndarray) -> np.ndarray:
        """Zeros if there are no `rows`."""
        shares = np.array(node.weights or np.ones(len(rows)))
        shares /= shares.sum()
        mean = np.zeros(self._table.shape[1])
        for part in chunks(len(rows), 4 * len(mean)):
            mean += shares[part] @ self._table[rows[part]]
        return mean
