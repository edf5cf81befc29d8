"""The kernels of ALS on the CPU. `steps.cu` works the same way."""

from functools import partial

import numpy as np

from gpu_core.devices.cpu import simd
from gpu_core.devices.cpu.products import multiply
from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.tasks.recommend.als.footprint import AlsBuffers, Partners
from gpu_core.tasks.recommend.als.kernels import SOLVED_SQUARE, Chunk

_LANES = 8


class CpuAlsKernels:
    def __init__(self, work: AlsBuffers[np.ndarray], deterministic: bool) -> None:
        self._work, self._deterministic = work, deterministic

    def gram_of(self, values: np.ndarray) -> None:
        multiply(self._work.gram_part[None], values.T[None], values[None], self._deterministic)

    def begin(self, chunk: Chunk, values: np.ndarray) -> None:
        own = self._work
        values.take(own.rows[: chunk.size], 0, own.directions[: chunk.size], "clip")

    def multiply_gram(self, chunk: Chunk) -> None:
        own, rows = self._work, np.s_[None, : chunk.size]
        multiply(own.products[rows], own.directions[rows], own.gram[None], self._deterministic)

    def add_observed(
        self,
        chunk: Chunk,
        pairs: Partners[np.ndarray],
        others: np.ndarray,
        first: int,
        target: float,
    ) -> None:
        work = partial(_add_observed, self._work, chunk, pairs, others, first, np.float32(target))
        # The rows descend by their work, so the threads take them in turn.
        losses = in_parallel(lambda thread, _: work(thread, THREADS), THREADS)
        self._work.loss[0] += target * sum(losses)

    def step(self, chunk: Chunk, values: np.ndarray, is_first: bool) -> None:
        self._work.loss[0] += sum(
            in_parallel(partial(_step, self._work, values, is_first), chunk.size)
        )


@inlined
def _dot(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@kernel
def _add_observed(
    work: AlsBuffers[np.ndarray],
    chunk: Chunk,
    pairs: Partners[np.ndarray],
    others: np.ndarray,
    first: int,
    target: np.float32,
    start: int,
    stride: int,
) -> float:
    (offsets, partners, _), loss = pairs, 0.0
    factors = np.empty((1, _LANES), np.float32)
    for index in range(start, chunk.size, stride):
        row = chunk.first_row + work.rows[index]
        begin, end = offsets[row], offsets[row + 1]
        if begin < end and not first <= partners[begin] <= partners[end - 1] < first + len(others):
            own = partners[begin:end]  # of which some are in another partition
            end = begin + np.searchsorted(own, first + len(others))
            begin += np.searchsorted(own, first)
        loss += _add_to_row(work, index, pairs, others, first, target, begin, end, factors)
    return loss


@inlined
def _add_to_row(
    work: AlsBuffers[np.ndarray],
    index: int,
    pairs: Partners[np.ndarray],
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


@kernel
def _step(
    work: AlsBuffers[np.ndarray], values: np.ndarray, is_first: bool, a: int, b: int
) -> float:
    loss = 0.0
    for index in range(a, b):
        residual, direction = work.residuals[index], work.directions[index]
        product, vector = work.products[index], values[work.rows[index]]
        penalty, square = work.penalties[index], work.squares[index]
        for i in range(len(product)):
            product[i] += penalty * direction[i]
        curvature = _dot(direction, product)
        if is_first:
            loss += curvature
            for i in range(len(product)):
                residual[i] = direction[i] = -product[i]
            work.squares[index] = _dot(residual, residual)
        elif square > SOLVED_SQUARE and curvature > 0:
            length = square / curvature
            for i in range(len(product)):
                vector[i] += length * direction[i]
                residual[i] -= length * product[i]
            work.squares[index] = _dot(residual, residual)
            kept = work.squares[index] / square
            for i in range(len(product)):
                direction[i] = residual[i] + kept * direction[i]
    return loss
