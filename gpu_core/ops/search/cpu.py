"""The search for nearest neighbours on the CPU: products screen, and float32 decides."""

import numpy as np

from gpu_core.devices.cpu.products import multiply
from gpu_core.devices.cpu.threads import in_parallel, inlined, kernel
from gpu_core.devices.device import Array, shaped
from gpu_core.ops.comparison import Comparison, Metric
from gpu_core.ops.search import quantized
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.ops.search.entries import Entries, insert, is_excluded, minus_dot
from gpu_core.ops.search.kernels import SearchChunk, summing_error

_RUN = 64  # candidates that one vectorised test can rule out together
_MOST_WASTED = 1 / 16  # of the pairs. Measuring more takes longer than a float32 product.


class CpuSearchKernels:
    def __init__(self, buffers: SearchBuffers[Array], metric: Metric) -> None:
        self._buffers, self._metric = buffers, metric
        self._by_bytes = metric.comparison == Comparison.DOT and quantized.pays_off(buffers)

    def exclude(self, pairs: np.ndarray) -> None:
        keys = np.sort(pairs[pairs[:, 1] >= 0].astype(np.int64) @ [2**32, 1])
        firsts = np.arange(len(self._buffers.products) + 1) << 32
        self._excluded = np.searchsorted(keys, firsts), keys.astype(np.int32)

    def compare(self, chunk: SearchChunk, first_place: int) -> None:
        own, first = self._buffers, len(self._buffers.products)
        places = own.places[: chunk.queries], own.places[first_place:][: chunk.candidates]
        entries = Entries(*places, own.found, own.distances, *self._excluded)
        if self._by_bytes:
            wasted = quantized.compare(own, entries, chunk) / chunk.queries
            # Vectors that all point one way differ by less than bytes can tell.
            if wasted > _MOST_WASTED * chunk.candidates + _RUN + 2 * chunk.k:
                self._by_bytes = False
                self._center(places[0], 0)
            return
        if not chunk.seen:
            self._center(places[0], 0)
        self._center(places[1], first)
        queries, candidates = slice(chunk.queries), slice(first, first + chunk.candidates)
        products = shaped(own.products, (chunk.queries, chunk.candidates))
        multiply(products[None], own.operands[None, queries], own.operands[candidates].T[None])
        squares, error = (
            (own.squares[queries], own.squares[candidates]),
            summing_error(own.operands),
        )
        common = (own.vectors, *squares, products, entries, chunk, error, self._metric)
        in_parallel(lambda *span: _select(*common, *span), chunk.queries)

    def _center(self, places: np.ndarray, first: int) -> None:
        own = self._buffers
        operands, squares = own.operands[first:], own.squares[first:][: len(places)]
        common = (own.vectors, own.center, places, operands, squares)
        in_parallel(lambda *span: _center(*common, *span), len(places))
        if self._metric.comparison == Comparison.DOT:
            squares[:] = -np.sqrt(squares)


@kernel
def _center(
    vectors: np.ndarray,
    center: np.ndarray,
    places: np.ndarray,
    operands: np.ndarray,
    squares: np.ndarray,
    a: int,
    b: int,
) -> None:
    for index in range(a, b):
        vector, operand, total = vectors[places[index]], operands[index], np.float32(0)
        for i in range(len(center)):
            operand[i] = vector[i] - center[i]
            total += operand[i] * operand[i]
        squares[index] = total


@inlined
def _bar(farthest: float, square: float, error: float, by_dot: bool) -> np.float32:
    """The bar that a candidate's `slope * square - 2 product` must be under to beat `farthest`."""
    if by_dot:
        return np.float32(2 * farthest)
    if farthest == 0:
        return np.float32(-np.inf)
    reach = 2 * np.sqrt(square) + np.sqrt(farthest)
    return np.float32(farthest + error * reach * reach - square)


@inlined
def _passing(
    squares: np.ndarray, products: np.ndarray, slope: np.float32, bar: np.float32
) -> np.int32:
    count = np.int32(0)
    for i in range(len(squares)):
        count = np.int32(count + np.int32(slope * squares[i] - np.float32(2) * products[i] < bar))
    return count


@inlined
def _distance(vectors: np.ndarray, place: int, other_place: int, metric: Metric) -> np.float32:
    if metric.comparison == Comparison.DOT:
        return minus_dot(vectors, place, other_place)
    one, other, total = vectors[place], vectors[other_place], np.float32(0)
    if metric.comparison == Comparison.MODULI:  # at least the Euclidean one, so the bar holds
        last = (metric.parts - 1) * metric.part_size
        for i in range(metric.part_size):
            real, imaginary = one[i] - other[i], one[last + i] - other[last + i]
            total += np.sqrt(real * real + imaginary * imaginary) if last else abs(real)
        return total * total
    for i in range(len(one)):
        total += (one[i] - other[i]) * (one[i] - other[i])
    return total


@kernel
def _select(
    vectors: np.ndarray,
    query_squares: np.ndarray,
    squares: np.ndarray,
    products: np.ndarray,
    entries: Entries,
    chunk: SearchChunk,
    error: float,
    metric: Metric,
    a: int,
    b: int,
) -> None:
    by_dot = metric.comparison == Comparison.DOT
    if not chunk.seen:
        entries.distances[a * chunk.k : b * chunk.k] = np.inf
    for query in range(a, b):
        own, place, square = products[query], entries.queries[query], query_squares[query]
        farthest = entries.distances[(query + 1) * chunk.k - 1]
        slope = np.float32(-2 * error * square if by_dot else 1)
        bar = _bar(farthest, square, error, by_dot)
        for start in range(0, chunk.candidates, _RUN):
            if not _passing(squares[start : start + _RUN], own[start : start + _RUN], slope, bar):
                continue
            for column in range(start, min(start + _RUN, chunk.candidates)):
                if slope * squares[column] - np.float32(2) * own[column] < bar:
                    distance = _distance(vectors, place, entries.candidates[column], metric)
                    if distance < farthest and not is_excluded(entries, chunk, query, column):
                        farthest = insert(entries, chunk, query, column, distance)
                        bar = _bar(farthest, square, error, by_dot)
