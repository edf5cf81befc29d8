"""Screening dot products on the CPU with 8-bit integers, which multiply 2 to 4 times as fast.

A vector is its scale times whole numbers, plus what rounding left over. By Cauchy-Schwarz, the
lengths of those remainders bound the error of a product. As in `nearest.cu`, the bounds stay in
registers, and the few candidates that pass are measured in float32.
"""

from typing import NamedTuple

import numpy as np

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.threads import in_parallel, inlined, kernel
from gpu_core.devices.device import Array
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.ops.search.entries import Entries, insert, is_excluded, minus_dot
from gpu_core.ops.search.kernels import SearchChunk, summing_error
from gpu_core.planning.buffers import round_up

_PANEL = simd.BYTE_LANES  # candidates that are multiplied at once
_BLOCK = 4  # and queries
_QUERY_LEVELS, _CANDIDATE_LEVELS = 127, 63
_OFFSET = _CANDIDATE_LEVELS + 1  # makes the candidates' numbers positive
_USUAL_ERROR = 2.0**-7  # of a query, relative to its length. Any value gives sound bounds.
_LEAST_SCALE = 1e-30
_NUMBERS_BESIDE = 3
_FEWEST_QUERIES, _FEWEST_CANDIDATES, _WIDTHS = 64, 1024, range(32, 2**16)


class Rounded(NamedTuple):
    """The queries or the candidates."""

    words: np.ndarray
    """int32, of four numbers each: [queries, width / 4], or [panels * width / 4, panel]."""

    scales: np.ndarray
    margins: np.ndarray
    """A query's times a candidate's bounds the error in the product of their whole numbers."""

    sums: np.ndarray
    """Of each row's whole numbers. All three are float32[1, rows]."""

    @classmethod
    def within(cls, room: np.ndarray, count: int, side_by_side: int) -> "Rounded":
        """`room` is float32[at least `count`, width], of which it takes about a quarter."""
        rows, words = round_up(count, _PANEL), room.shape[1] // 4
        own, beside = np.split(room.ravel()[: rows * (words + _NUMBERS_BESIDE)], [rows * words])
        return cls(own.view(np.int32).reshape(-1, side_by_side), *beside.reshape(-1, 1, rows))


def pays_off(buffers: SearchBuffers[Array]) -> bool:
    """Whether the processor multiplies bytes quickly, and the search is large enough to gain."""
    queries, candidates = buffers.products.shape
    is_large = queries >= _FEWEST_QUERIES and candidates >= _FEWEST_CANDIDATES
    return bool(simd.BYTE_PRODUCTS and is_large and buffers.operands.shape[1] in _WIDTHS)


def compare(buffers: SearchBuffers[Array], entries: Entries, chunk: SearchChunk) -> int:
    """`SearchKernels.compare` for dot products. Returns the pairs that it measured in vain."""
    vectors, operands = buffers.vectors, buffers.operands
    queries = Rounded.within(operands, chunk.queries, operands.shape[1] // 4)
    candidates = Rounded.within(operands[len(buffers.products) :], chunk.candidates, _PANEL)
    error = summing_error(operands)

    def round_side(places: np.ndarray, side: Rounded, are_queries: bool) -> None:
        common = (vectors, places, side, are_queries, error)
        in_parallel(lambda *span: _round(*common, *span), len(places))

    if not chunk.seen:
        round_side(entries.queries, queries, True)
    round_side(entries.candidates, candidates, False)
    common = (vectors, queries, candidates, entries, chunk)
    return sum(in_parallel(lambda *span: _screen(*common, *span), -(-chunk.queries // _BLOCK)))


@kernel
def _round(
    vectors: np.ndarray,
    places: np.ndarray,
    side: Rounded,
    are_queries: bool,
    error: float,
    a: int,
    b: int,
) -> None:
    width = vectors.shape[1]
    levels, offset = (_QUERY_LEVELS, 0) if are_queries else (_CANDIDATE_LEVELS, _OFFSET)
    numbers = np.empty(width, np.int8)
    words = numbers.view(np.int32)
    for row in range(a, b):
        vector, largest = vectors[places[row]], np.int32(0)
        bits = vector.view(np.int32)  # their order is that of the sizes, and they vectorise
        for i in range(width):
            largest = max(largest, np.int32(bits[i] & 0x7FFFFFFF))
        scale = np.float32(np.int32(largest).view(np.float32) / levels + _LEAST_SCALE)
        inverse = np.float32(1) / scale
        total, squares, remainders = np.float32(0), np.float32(0), np.float32(0)
        for i in range(width):
            exact = vector[i] * inverse
            whole = np.rint(exact)
            numbers[i] = np.int32(whole) + offset
            total += whole
            squares += exact * exact
            remainders += (exact - whole) * (exact - whole)
        length = np.sqrt(squares)
        remainder = np.sqrt(remainders) + error * length
        # For remainders r, a product errs by at most |q| r(c) + r(q) (|c| + r(c)).
        if are_queries:
            margin = max(length, remainder / _USUAL_ERROR)
        else:
            margin = remainder + _USUAL_ERROR * (length + remainder)
        side.scales[0, row], side.margins[0, row], side.sums[0, row] = scale, 1.01 * margin, total
        for i in range(len(words)):
            if are_queries:
                side.words[row, i] = words[i]
            else:
                side.words[row // _PANEL * len(words) + i, row % _PANEL] = words[i]


@inlined
def _passing(
    products: simd.Vector, queries: Rounded, query: int, candidates: Rounded, first: int, bar: float
) -> np.uint64:
    """A bit for each candidate of a panel whose score may be above the bar."""
    zero = simd.zeros(_PANEL)
    whole = simd.to_floats(products, -_OFFSET * np.int32(queries.sums[0, query]))
    margins = simd.load(candidates.margins, 0, first, zero)
    bounds = simd.multiply_add(queries.margins[0, query], margins, whole)
    bounds = simd.multiply_add(simd.load(candidates.scales, 0, first, zero), bounds, zero)
    return simd.places_above(bounds, bar / queries.scales[0, query])


@kernel
def _screen(
    vectors: np.ndarray,
    queries: Rounded,
    candidates: Rounded,
    entries: Entries,
    chunk: SearchChunk,
    a: int,
    b: int,
) -> int:
    """A panel stays in the cache while the blocks of queries from `a` to `b` meet it."""
    words, k, wasted = queries.words, chunk.k, 0
    steps, end = words.shape[1], min(_BLOCK * b, chunk.queries)
    if not chunk.seen:
        entries.distances[_BLOCK * a * k : end * k] = np.inf
    bars = np.empty(_BLOCK * b, np.float32)
    for query in range(_BLOCK * a, _BLOCK * b):
        bars[query] = -entries.distances[(query + 1) * k - 1] if query < end else np.inf
    for first in range(0, chunk.candidates, _PANEL):
        line = first // _PANEL * steps
        for top in range(_BLOCK * a, _BLOCK * b, _BLOCK):
            one = two = three = four = simd.zeros(_PANEL)
            for step in range(np.uint64(steps)):
                panel, row = simd.load(candidates.words, line + step, 0, one), np.uint64(top)
                one = simd.add_byte_products(panel, words[row, step], one)
                two = simd.add_byte_products(panel, words[row + np.uint64(1), step], two)
                three = simd.add_byte_products(panel, words[row + np.uint64(2), step], three)
                four = simd.add_byte_products(panel, words[row + np.uint64(3), step], four)
            passing = (
                _passing(one, queries, top, candidates, first, bars[top]),
                _passing(two, queries, top + 1, candidates, first, bars[top + 1]),
                _passing(three, queries, top + 2, candidates, first, bars[top + 2]),
                _passing(four, queries, top + 3, candidates, first, bars[top + 3]),
            )
            if not passing[0] | passing[1] | passing[2] | passing[3]:
                continue
            for query in range(top, min(top + _BLOCK, end)):
                bits = passing[query - top]
                while bits:
                    column = first + np.int64(simd.lowest_bit(bits))
                    if column >= chunk.candidates:
                        break
                    bits &= bits - np.uint64(1)
                    distance = minus_dot(
                        vectors, entries.queries[query], entries.candidates[column]
                    )
                    if distance >= -bars[query]:
                        wasted += 1
                    elif not is_excluded(entries, chunk, query, column):
                        bars[query] = -insert(entries, chunk, query, column, distance)
    return wasted
