"""An approximate index of a scorer's targets, which FAISS searches in place.

It only shortlists. The scorer then scores the shortlist, so an answer's scores are the exact ones.
`job/index/` builds it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from gpu_core.results.chunks import look_up
from gpu_core.spec.errors import InputError

INDEXES = "indexes"
"""The manifest's field with an `Effort` for `links` and one for `neighbors`."""

DEPTHS = (16, 64, 256, 1024)
"""The lengths of ranking for which the effort is fitted. A longer one needs a scan."""

MOST_LISTED = 2**14
"""The most known links of one query that a search makes room for."""


class Effort(BaseModel):
    """How much of an index a search must read, as the job found on sample queries."""

    file: str
    probes: list[int]
    """The inverted lists to read, for each of `DEPTHS`."""

    rescored: int
    """The targets to score exactly, for each one that is wanted."""


class Index:
    def __init__(self, content: pa.Buffer, effort: Effort, targets: int) -> None:
        import faiss  # slow to import

        self.effort, self._targets = effort, targets
        self._bytes = np.frombuffer(content, np.uint8)  # FAISS only points into them
        try:
            in_place = faiss.ZeroCopyIOReader  # type: ignore[attr-defined]
            self._index = faiss.read_index(in_place(faiss.swig_ptr(self._bytes), len(self._bytes)))
            self._lists = faiss.extract_index_ivf(self._index).nlist
        except RuntimeError:
            raise self._damaged() from None

    def rows_read(self, depth: int) -> float:
        """About how many targets a search for `depth` compares."""
        return self._targets * self._probes(depth) / self._lists

    def search(self, query: np.ndarray, excluded: np.ndarray, depth: int) -> np.ndarray:
        """Rows, roughly best first, that hold nearly all of the query's best `depth` targets.

        The `excluded` rows ascend, and are neither listed nor counted.
        """
        import faiss

        options = faiss.SearchParametersIVF()
        options.nprobe = self._probes(depth)
        count = depth * self.effort.rescored + min(len(excluded), MOST_LISTED)
        with faiss_threads(1):
            (rows,) = self._index.search(query[None], count, params=options)[1]
        if rows.max() >= self._targets:
            raise self._damaged()
        return rows[(rows >= 0) & ~look_up(rows, excluded)[0]]

    def _probes(self, depth: int) -> int:
        logarithm = np.interp(math.log(depth), np.log(DEPTHS), np.log(self.effort.probes))
        return round(math.exp(logarithm))

    def _damaged(self) -> InputError:
        return InputError(
            f"{self.effort.file} is damaged, or is from a newer FAISS. Download it again, or ask "
            "with `exact`."
        )


@contextmanager
def faiss_threads(count: int) -> Iterator[None]:
    """A context in which this thread's calls of FAISS use so many."""
    import faiss

    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(count)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)
