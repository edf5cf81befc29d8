"""The nearest of some candidates for some queries, a chunk at a time on the device."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.ops.comparison import Metric
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.ops.search.kernels import Chunk, open_search
from gpu_core.ops.search.points import Points
from gpu_core.planning.buffers import CHUNK_BYTES, Buffer

_EUCLIDEAN = Metric()
_NO_PAIRS = np.empty((0, 2), np.int32)


class Nearest(NamedTuple):
    """[queries, k] each, the nearest first."""

    rows: np.ndarray
    distances: np.ndarray
    """Squared."""

    @classmethod
    def empty(cls, queries: int, k: int) -> "Nearest":
        return cls(np.empty((queries, k), np.int32), np.empty((queries, k), np.float32))


class Searcher:
    """Use it with the device active."""

    def __init__(
        self,
        points: Points,
        device: Device,
        buffers: SearchBuffers[Array],
        metric: Metric = _EUCLIDEAN,
    ) -> None:
        self.points, self._device, self._buffers = points, device, buffers
        self._kernels = open_search(device, buffers, metric)
        self._most_queries, self._most_candidates = buffers.products.shape
        rows = min(len(points), CHUNK_BYTES // (4 * points.width))
        self._pinned = device.host_zeros(Buffer("pinned", (rows, points.width)))
        device.pin(self._pinned)
        self._pinned_is_free = device.compute.mark()
        # There is room for every point and for some other vectors, or else for just one chunk.
        self._resident = len(buffers.vectors) > len(points)
        if self._resident:
            self._stage(np.arange(len(points), dtype=np.int32), 0)

    @cached_property
    def _earlier_copies(self) -> np.ndarray:
        return self.points.earlier_copies()

    @cached_property
    def _most_copies(self) -> int:
        return self._earlier_copies.max()

    def among(self, queries: np.ndarray, others: np.ndarray, k: int, center: np.ndarray) -> Nearest:
        """Each query's neighbours among the rest of `queries` and `others`, both int32 rows.

        The result does not depend on `center`, but comes sooner if the queries are close to it.
        """
        result = Nearest.empty(len(queries), k)
        for part in self._parts(len(queries)):
            rest = np.concatenate([queries[part.stop :], queries[: part.start], others])
            if self._most_copies > k:
                # Products cannot rule out a tie, and no list has room for more copies than these.
                rest = rest[self._earlier_copies[rest] <= k]
            # Its own chunk comes first, so that duplicates do not all choose the same few.
            rows = np.concatenate([queries[part], rest])
            found, result.distances[part] = self.search(queries[part], rows, k, center)
            result.rows[part] = rows[found]
        return result

    def closest(self, queries: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        """For each of the rows `queries`, the index of the nearest of the vectors `centroids`."""
        parts = self._parts(len(queries))
        found = [self.search(queries[p], centroids, 1, self.points.center).rows for p in parts]
        return np.concatenate(found).ravel()

    def _parts(self, count: int) -> list[slice]:
        parts = -(-count // self._most_queries)
        return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]

    def search(
        self,
        queries: np.ndarray,
        candidates: np.ndarray,
        k: int,
        center: np.ndarray,
        excluded: np.ndarray = _NO_PAIRS,
    ) -> Nearest:
        """For one chunk of queries. The result, like `excluded[n, 2]`, has places in the two.

        Either is rows of the points, or scaled vectors. If both are rows, the candidates begin with
        the queries.
        """
        are_rows, own = candidates.ndim == 1, self._buffers
        first_staged = len(self.points) if self._resident else len(queries)
        step = self._most_candidates
        if not (are_rows and self._resident):
            step = min(step, len(own.vectors) - first_staged)
        self._device.compute.copy(own.center, center)
        self._place(queries, 0, len(self.points) if self._resident else 0)
        excluded = excluded[np.argsort(excluded[:, 1])]
        for seen in range(0, len(candidates), step):
            chunk = candidates[seen : seen + step]
            self._place(chunk, self._most_queries, first_staged)
            here = excluded[slice(*np.searchsorted(excluded[:, 1], [seen, seen + step]))] - (
                0,
                seen,
            )
            shape = Chunk(len(queries), len(chunk), seen, k, are_rows and queries.ndim == 1)
            self._kernels.compare(shape, here.astype(np.int32))
        lists = (array[: len(queries) * k] for array in (own.found, own.distances))
        return Nearest(*(self._device.read(array).reshape(-1, k) for array in lists))

    def _place(self, items: np.ndarray, first_place: int, first_staged: int) -> None:
        if items.ndim > 1 or not self._resident:
            self._stage(items, first_staged)
            items = np.arange(first_staged, first_staged + len(items), dtype=np.int32)
        self._device.compute.copy(self._buffers.places[first_place:][: len(items)], items)

    def _stage(self, items: np.ndarray, first: int) -> None:
        queue, vectors = self._device.compute, self._buffers.vectors[first:]
        if items.ndim > 1:
            queue.copy(vectors[: len(items)], items)
            return
        for start in range(0, len(items), len(self._pinned)):
            rows = items[start : start + len(self._pinned)]
            self._pinned_is_free.synchronize()
            queue.copy(vectors[start:][: len(rows)], self.points.take(rows, self._pinned))
            self._pinned_is_free = queue.mark()
