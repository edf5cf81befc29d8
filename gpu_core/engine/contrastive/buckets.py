"""Triples grouped by the strips of their head and tail. Any block is then a list of buckets."""

import numpy as np

from gpu_core.engine.contrastive.term import BUCKET_WORDS, MAX_BUCKETS
from gpu_core.engine.partition.assignment import Assignment


class Buckets:
    def __init__(self, triples: np.ndarray, assignment: Assignment) -> None:
        self._strip_rows = assignment.strip_rows
        self._strips = assignment.rows // assignment.strip_rows
        self.triples = triples
        """In bucket order, with heads and tails numbered within their strips."""

        self._bounds = np.array([0, len(triples)])
        if assignment.row_of_node is not None:
            strip, within = np.divmod(assignment.row_of_node, self._strip_rows)
            keys = strip[triples[:, 0]] * self._strips + strip[triples[:, 2]]
            # The narrowest type, because NumPy has a radix sort for up to 16 bits.
            keys = keys.astype(np.min_scalar_type(self._strips**2 - 1))
            self._bounds = np.append(0, np.bincount(keys, minlength=self._strips**2).cumsum())
            self.triples = triples.take(np.argsort(keys, kind="stable"), axis=0)
            for end in (0, 2):
                self.triples[:, end] = within[self.triples[:, end]]

    def of_block(
        self, sources: np.ndarray, targets: np.ndarray, both_ways: bool = True
    ) -> np.ndarray:
        """The table that kernels read, given the strips of two partitions.

        A block has the triples from its sources to its targets, and with `both_ways` the opposite
        ones backwards.
        """
        shape = (1 + both_ways, len(sources), len(targets))
        backward, source, target = np.indices(shape).reshape(3, -1)
        ends = (sources[source], targets[target])
        bucket = np.where(backward, ends[1], ends[0]) * self._strips + np.where(backward, *ends)
        begin, sizes = self._bounds[bucket], self._bounds[bucket + 1] - self._bounds[bucket]
        rows = (source * self._strip_rows, target * self._strip_rows)
        table = np.full((MAX_BUCKETS, BUCKET_WORDS), sizes.sum())
        table[: len(bucket)] = np.stack([sizes.cumsum(), begin, *rows, backward], axis=1)
        return table
