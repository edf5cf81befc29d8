"""One pass over all nodes for several queries at once."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from gpu_core.results.query.chunks import chunks
from gpu_core.results.query.names import Names
from gpu_core.results.query.ranking import Best

QUERIES_AT_ONCE = 128


class Scan:
    """Finds the `k` best of the ids that start with `prefix` and are among the `candidates`."""

    def __init__(
        self, ids: Names, k: int, prefix: str = "", candidates: Collection[str] | None = None
    ) -> None:
        self._ids, self._k, self._prefix = ids, k, prefix
        self._rows = None if candidates is None else np.array([*ids.require(candidates).values()])

    def best(
        self, scores_of: Callable[[slice], np.ndarray], excluded: Sequence[np.ndarray], width: int
    ) -> list[Best]:
        """A ranking for each query, without its `excluded` rows.

        `scores_of(part)` gives scores[queries, the rows in `part`], using `width` numbers a row.
        """
        rankings = [Best(self._k, rows) for rows in excluded]
        for part in chunks(len(self._ids), width):
            unwanted = np.flatnonzero(~self.wanted(part))
            if len(unwanted) < part.stop - part.start:
                for best, scores in zip(rankings, scores_of(part), strict=True):
                    scores[unwanted] = -np.inf
                    best.offer(part, scores)
        for best in rankings:
            best.finish()
        return rankings

    def wanted(self, part: slice) -> np.ndarray:
        """bool[the rows in `part`]"""
        wanted = np.full(part.stop - part.start, self._rows is None)
        if self._rows is not None:
            here = self._rows[(part.start <= self._rows) & (self._rows < part.stop)]
            wanted[here.astype(np.int64) - part.start] = True
        if self._prefix:
            wanted &= self._ids.starting_with(self._prefix, part)
        return wanted
