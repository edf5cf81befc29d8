"""The best candidates for some queries, a chunk at a time on the device, and exact top-k lists."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel, kernel
from gpu_core.devices.device import Array, Device
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.ops.search.buffers import MAX_K, SearchBuffers
from gpu_core.ops.search.kernels import SearchChunk, SearchKernels
from gpu_core.ops.search.points import Points
from gpu_core.planning.buffers import CHUNK_BYTES, Buffer

_EUCLIDEAN = Metric()
_NO_PAIRS = np.empty((0, 2), np.int32)
_FIRST_CHUNK, _GROWTH = 2048, 3

NO_TARGET = -1


def open_search(device: Device, buffers: SearchBuffers[Array], metric: Metric) -> SearchKernels:
    if device.kind == "cuda":
        from gpu_core.ops.search.cuda import CudaSearchKernels

        return CudaSearchKernels(device.compute, buffers, metric)
    from gpu_core.ops.search.cpu import CpuSearchKernels

    return CpuSearchKernels(buffers, metric)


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
        self._placed: np.ndarray | None = None  # the last search's candidates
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
        """The nearest candidates for one chunk of queries, as places in `candidates`.

        `excluded[n, 2]` has places in the queries and in the candidates.

        Either is rows of the points, or scaled vectors. If both are rows, the candidates begin with
        the queries.
        """
        are_rows, own = candidates.ndim == 1, self._buffers
        first_staged = len(self.points) if self._resident else len(queries)
        step = self._most_candidates
        if not (are_in_place := are_rows and self._resident):
            step = min(step, len(own.vectors) - first_staged)
        self._device.compute.copy(own.center, center)
        self._place(queries, 0, len(self.points) if self._resident else 0)
        self._kernels.exclude(np.ascontiguousarray(excluded, np.int32))
        if are_in_place and candidates is not self._placed:
            self._place(candidates, self._most_queries, first_staged)
        self._placed = candidates
        seen = 0
        while seen < len(candidates):
            # A chunk is screened with the lists before it, so the first ones are short.
            chunk = candidates[seen:][: min(step, max(_FIRST_CHUNK, _GROWTH * seen))]
            if not are_in_place:
                self._place(chunk, self._most_queries, first_staged)
            shape = SearchChunk(len(queries), len(chunk), seen, k, are_rows and queries.ndim == 1)
            self._kernels.compare(shape, self._most_queries + seen * are_in_place)
            seen += len(chunk)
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


class Lists(NamedTuple):
    """int32 and float32 [queries, k], the best first. Of equals, the earlier row is in front."""

    rows: np.ndarray
    """A list with too few candidates ends in `NO_TARGET`."""

    scores: np.ndarray
    """Dot products, cosines, or minus the distances."""


class Request(NamedTuple):
    """A chunk of queries, as `Searcher.search` takes it."""

    vectors: np.ndarray
    unit: float
    """What scaling the vectors has multiplied their distances by."""

    candidates: np.ndarray
    excluded: np.ndarray


class TopK:
    """Use it with the device active."""

    def __init__(
        self,
        device: Device,
        buffers: SearchBuffers[Array],
        targets: np.ndarray,
        metric: Metric,
        cosine: bool = False,
    ) -> None:
        """`targets` is float32[rows, dim], and `buffers` were declared for outside vectors."""
        self._by_dot, self._cosine = metric.comparison is Comparison.DOT, cosine
        self._targets = Points(
            targets, cosine, _scale_within_one(targets) if self._by_dot else None
        )
        self._center = self._targets.center * np.float32(not self._by_dot)
        self._searcher = Searcher(self._targets, device, buffers, metric)
        self._latest_places: tuple[np.ndarray, np.ndarray] = _NO_PAIRS, _NO_PAIRS

    def lists(
        self, queries: np.ndarray, candidates: np.ndarray, k: int, excluded: np.ndarray
    ) -> Lists:
        """`candidates` are ascending int32 rows, and `excluded` is [n, (query, row)]."""
        return self.answer(self.request(queries, candidates, excluded.astype(np.int32)), k)

    def request(self, queries: np.ndarray, candidates: np.ndarray, excluded: np.ndarray) -> Request:
        """The first half of `lists`, which suits any thread. It takes over the int32 `excluded`."""
        scale = _scale_within_one(queries) if self._by_dot else self._targets.scale
        vectors = Points(queries, self._cosine, scale).take(np.arange(len(queries), dtype=np.int32))
        if len(candidates) < len(self._targets):
            excluded[:, 1] = self._places_among(candidates)[excluded[:, 1]]
        unit = 1.0 if self._cosine else scale * self._targets.scale
        return Request(vectors, unit, candidates, excluded)

    def _places_among(self, candidates: np.ndarray) -> np.ndarray:
        """Each target's place, or `NO_TARGET`. Most requests have the candidates of the last."""
        latest, places = self._latest_places
        if candidates is not latest:
            places = np.full(len(self._targets), NO_TARGET, np.int32)
            places[candidates] = np.arange(len(candidates), dtype=np.int32)
            self._latest_places = candidates, places
        return places

    def answer(self, request: Request, k: int) -> Lists:
        """A longer list than a search can hold is found in parts, each without the earlier ones."""
        vectors, unit, candidates, pairs = request
        parts: list[Nearest] = []
        for first in range(0, min(k, len(candidates)), MAX_K):
            if parts:
                is_listed = np.isfinite(parts[-1].distances)
                listed = np.column_stack([is_listed.nonzero()[0], parts[-1].rows[is_listed]])
                pairs = np.concatenate([pairs, listed])
            length = min(k - first, MAX_K)
            parts.append(self._searcher.search(vectors, candidates, length, self._center, pairs))
        if missing := k - sum(part.rows.shape[1] for part in parts):
            parts.append(Nearest.empty(len(vectors), missing))
            parts[-1].distances.fill(np.inf)
        lists = Lists(*(parts[0] if len(parts) == 1 else map(np.hstack, zip(*parts, strict=True))))
        _to_lists(*(array.ravel() for array in lists), candidates, unit, self._by_dot)
        np.add(lists.scores, 0, out=lists.scores)  # so that no score is -0
        return lists


@kernel
def _to_lists(
    rows: np.ndarray, scores: np.ndarray, candidates: np.ndarray, unit: float, by_dot: bool
) -> None:
    """Turn the places and distances of a `Nearest` into rows and scores."""
    for i in range(len(rows)):
        rows[i] = candidates[rows[i]] if scores[i] < np.inf else NO_TARGET
        distance = scores[i] / unit if by_dot else np.sqrt(scores[i] / unit)
        scores[i] = -distance


def _scale_within_one(vectors: np.ndarray) -> float:
    """A power of two, which rounds nothing. No 16-bit operand can then overflow."""

    def largest(first: int, end: int) -> float:
        return max(-vectors[first:end].min(), vectors[first:end].max())

    pieces = min(vectors.nbytes // CHUNK_BYTES, THREADS)
    return 2.0 ** -int(np.frexp(max(in_parallel(largest, len(vectors), pieces)))[1])
