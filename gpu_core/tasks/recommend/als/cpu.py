"""The kernels of ALS on the CPU. `steps.cu` works the same way."""

from functools import partial

import numpy as np

from gpu_core.devices.cpu.products import multiply
from gpu_core.devices.cpu.simd import prefetch
from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.tasks.recommend.als.footprint import AlsBuffers, Partners
from gpu_core.tasks.recommend.als.kernels import SOLVED_SQUARE, Chunk

_ROWS_AHEAD = 3
_NUMBERS_PER_LINE = 16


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
    (offsets, partners, confidences), width, loss = pairs, others.shape[1], 0.0
    for index in range(start, chunk.size, stride):
        row = chunk.first_row + work.rows[index]
        direction, product = work.directions[index], work.products[index]
        own = partners[offsets[row] : offsets[row + 1]]
        begin, end = np.searchsorted(own, first), np.searchsorted(own, first + len(others))
        for place in range(begin - _ROWS_AHEAD, end):
            if place + _ROWS_AHEAD < end:
                for column in range(0, width, _NUMBERS_PER_LINE):
                    prefetch(others, own[place + _ROWS_AHEAD] - first, column, False)
            if place < begin:
                continue
            other = others[own[place] - first]
            factor = _dot(other, direction) - target
            if len(confidences):
                factor *= confidences[offsets[row] + place]
            loss -= factor
            for i in range(width):
                product[i] += factor * other[i]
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
