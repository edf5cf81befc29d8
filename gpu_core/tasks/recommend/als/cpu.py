"""The kernels of ALS on the CPU. `steps.cu` works the same way.

A thread takes a group of rows through all their passes before it goes on, so that it reads their
partners from memory once and then from its cache.
"""

from functools import partial

import numpy as np

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.products import dot, multiply
from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.ops.sparse.csr import Csr
from gpu_core.tasks.recommend.als.footprint import AlsBuffers
from gpu_core.tasks.recommend.als.kernels import SOLVED_SQUARE, Passes, RowChunk

_LANES = 8
_GROUP_ROWS = 48  # enough for an efficient product, and more where `gram` outgrows the cache


class CpuAlsKernels:
    def __init__(self, work: AlsBuffers[np.ndarray], deterministic: bool) -> None:
        self._work, self._deterministic = work, deterministic

    def gram_of(self, values: np.ndarray) -> None:
        multiply(self._work.gram_part[None], values.T[None], values[None], self._deterministic)

    def advance(
        self,
        chunk: RowChunk,
        values: np.ndarray,
        pairs: Csr[np.ndarray],
        others: np.ndarray,
        passes: Passes,
    ) -> None:
        work = partial(_advance, self._work, chunk, values, pairs, others, passes)
        self._work.loss[0] += sum(in_parallel(lambda thread, _: work(thread, THREADS), THREADS))


@kernel
def _advance(
    work: AlsBuffers[np.ndarray],
    chunk: RowChunk,
    values: np.ndarray,
    pairs: Csr[np.ndarray],
    others: np.ndarray,
    passes: Passes,
    thread: int,
    threads: int,
) -> float:
    loss, factors = 0.0, np.empty((1, _LANES), np.float32)
    groups = -(-chunk.size // max(_GROUP_ROWS, len(work.gram) // 8))
    for own in range(thread, groups, threads):
        # The rows descend by their work, so they are dealt to the groups in turn.
        rows, penalties = work.rows[own : chunk.size : groups], work.penalties[own::groups]
        size = len(rows)
        # Where no state outlasts the call, the thread's first lines serve again, from the cache.
        lines = thread if passes.opens and passes.closes else own
        line = lines * (chunk.size // groups) + min(lines, chunk.size % groups)
        directions, products = work.directions[line:][:size], work.products[line:][:size]
        for number in range(passes.start, passes.stop):
            if passes.opens:
                if number == 0:
                    for i in range(size):
                        _copy(directions[i], values[rows[i]])
                np.dot(directions, work.gram, products)
            target = np.float32(number == 0)
            for i in range(size):
                row = rows[i]
                begin, end = _pairs_among(pairs, chunk.first_row + row, passes.first, len(others))
                loss += target * _add_to_row(
                    work, line + i, pairs, others, passes.first, target, begin, end, factors
                )
                if passes.closes:
                    loss += _step(work, line + i, values[row], penalties[i], not number)
    return loss


@inlined
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inlined
def _pairs_among(pairs: Csr[np.ndarray], row: int, first: int, count: int) -> tuple[int, int]:
    """The range of a row's pairs whose partners lie in one partition."""
    begin, end = pairs.offsets[row], pairs.offsets[row + 1]
    own = pairs.indices[begin:end]
    if len(own) and not first <= own[0] <= own[-1] < first + count:
        return begin + np.searchsorted(own, first), begin + np.searchsorted(own, first + count)
    return begin, end


@inlined
def _add_to_row(
    work: AlsBuffers[np.ndarray],
    index: int,
    pairs: Csr[np.ndarray],
    others: np.ndarray,
    first: int,
    target: np.float32,
    begin: int,
    end: int,
    factors: np.ndarray,
) -> float:
    """Four partners share a pass over the row. Past the end, the last repeats with the factor 0."""
    (_, partners, confidences), zero, loss = pairs, simd.zeros(_LANES), 0.0

    def partner(place: int) -> int:
        return partners[min(place, end - 1)] - first

    for place in range(begin, end, 4):
        a, b, c, d = partner(place), partner(place + 1), partner(place + 2), partner(place + 3)
        later = partner(place + 4), partner(place + 5), partner(place + 6), partner(place + 7)
        sa = sb = sc = sd = zero
        for column in range(0, others.shape[1], _LANES):
            simd.prefetch(others, later[0], column, False)
            simd.prefetch(others, later[1], column, False)
            x = simd.load(work.directions, index, column, zero)
            sa = simd.multiply_add(x, simd.load(others, a, column, zero), sa)
            sb = simd.multiply_add(x, simd.load(others, b, column, zero), sb)
            sc = simd.multiply_add(x, simd.load(others, c, column, zero), sc)
            sd = simd.multiply_add(x, simd.load(others, d, column, zero), sd)
        simd.store_sums(factors, 0, 0, (sa, sb, sc, sd, zero, zero, zero, zero))
        for i in range(4):
            factors[0, i] = factors[0, i] - target if place + i < end else 0
            if len(confidences):
                factors[0, i] *= confidences[min(place + i, end - 1)]
            loss -= factors[0, i]
        fa, fb, fc, fd = factors[0, 0], factors[0, 1], factors[0, 2], factors[0, 3]
        for column in range(0, others.shape[1], _LANES):
            simd.prefetch(others, later[2], column, False)
            simd.prefetch(others, later[3], column, False)
            total = simd.load(work.products, index, column, zero)
            total = simd.multiply_add(fa, simd.load(others, a, column, zero), total)
            total = simd.multiply_add(fb, simd.load(others, b, column, zero), total)
            total = simd.multiply_add(fc, simd.load(others, c, column, zero), total)
            total = simd.multiply_add(fd, simd.load(others, d, column, zero), total)
            simd.store(work.products, index, column, total)
    return loss


@inlined
def _step(
    work: AlsBuffers[np.ndarray], line: int, vector: np.ndarray, penalty: np.float32, is_first: bool
) -> float:
    """The first only finds the residual, and returns its part of the loss."""
    residual, direction, product = work.residuals[line], work.directions[line], work.products[line]
    for i in range(len(product)):
        product[i] += penalty * direction[i]
    square, curvature = work.squares[line], dot(direction, product)
    if is_first:
        for i in range(len(product)):
            residual[i] = direction[i] = -product[i]
        work.squares[line] = dot(residual, residual)
        return float(curvature)
    if square > SOLVED_SQUARE and curvature > 0:
        length = square / curvature
        for i in range(len(product)):
            vector[i] += length * direction[i]
            residual[i] -= length * product[i]
        work.squares[line] = dot(residual, residual)
        kept = work.squares[line] / square
        for i in range(len(product)):
            direction[i] = residual[i] + kept * direction[i]
    return 0.0
