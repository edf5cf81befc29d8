"""A dataset's vectors, scaled so that their squared distances fit float32."""

from functools import cached_property

import numpy as np

from gpu_core.devices.cpu import random
from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined, kernel
from gpu_core.planning.buffers import row_width

_FARTHEST = 2.0**50  # squared and summed over the most features, it is still finite
_TO_UNIT_LENGTH = 0.0  # in place of a scale
_SAMPLE_ROWS = 63
_NUMBERS_PER_THREAD = 2**17


class Points:
    def __init__(self, values: np.ndarray, cosine: bool, scale: float | None = None) -> None:
        self._values = values
        self.width = row_width(values.shape[1])
        self.scale = _TO_UNIT_LENGTH
        if not cosine:
            self.scale = scale or _scale_for(values[self._sample()].astype(np.float64))

    @cached_property
    def center(self) -> np.ndarray:
        """A median, which an outlier does not move."""
        return np.quantile(self.take(self._sample()), 0.5, axis=0, method="lower")

    def _sample(self) -> np.ndarray:
        return np.linspace(0, len(self) - 1, min(len(self), _SAMPLE_ROWS)).astype(np.int32)

    def __len__(self) -> int:
        return len(self._values)

    def take(self, rows: np.ndarray, room: np.ndarray | None = None) -> np.ndarray:
        """The points at the int32 `rows`, scaled and padded with zeros."""
        taken = np.empty((len(rows), self.width), np.float32) if room is None else room[: len(rows)]
        common = (taken, self._values, rows, self.scale)
        pieces = min(THREADS, taken.size // _NUMBERS_PER_THREAD)
        in_parallel(lambda *span: _take(*common, *span), len(rows), pieces)
        return taken

    def project(self, axes: np.ndarray) -> np.ndarray:
        """Each point's offset from `center`, along the columns of `axes`."""
        positions = np.empty((len(self), axes.shape[1]), np.float32)
        common = (positions, self._values, self.scale, self.center, np.ascontiguousarray(axes.T))
        in_parallel(lambda *span: _project(*common, *span), len(self))
        return positions

    def earlier_copies(self) -> np.ndarray:
        """For each point, how many before it have the very same numbers."""
        hashes = np.empty(len(self), np.uint64)
        in_parallel(lambda *span: _hash(hashes, self._values.view(np.uint32), *span), len(self))
        order = np.argsort(hashes, kind="stable")
        copies, hashes = np.empty(len(self), np.int32), hashes[order]
        copies[order] = np.arange(len(self)) - np.searchsorted(hashes, hashes)
        return copies


def _scale_for(sample: np.ndarray) -> float:
    """A power of two, which rounds nothing, that brings typical differences near 1."""
    spreads = np.abs(sample - np.median(sample, axis=0)).max(axis=1)
    typical = np.quantile(spreads[spreads > 0], 0.5, method="lower") if spreads.any() else 0
    return 2.0 ** -int(np.frexp(typical or np.abs(sample).max())[1])


@inlined
def _scale_row(target: np.ndarray, source: np.ndarray, scale: float) -> None:
    if scale == _TO_UNIT_LENGTH:
        squares = 0.0
        for i in range(len(source)):
            squares += np.float64(source[i]) ** 2
        scale = 1 / np.sqrt(squares) if squares else 0.0
    for i in range(len(source)):
        target[i] = min(max(source[i] * scale, -_FARTHEST), _FARTHEST)
    for i in range(len(source), len(target)):
        target[i] = 0


@kernel
def _take(
    taken: np.ndarray, values: np.ndarray, rows: np.ndarray, scale: float, a: int, b: int
) -> None:
    for index in range(a, b):
        _scale_row(taken[index], values[rows[index]], scale)


@kernel
def _project(
    positions: np.ndarray,
    values: np.ndarray,
    scale: float,
    center: np.ndarray,
    axes: np.ndarray,
    a: int,
    b: int,
) -> None:
    vector = np.empty_like(center)
    for row in range(a, b):
        _scale_row(vector, values[row], scale)
        for axis in range(len(axes)):
            total = np.float32(0)
            for i in range(len(vector)):
                total += (vector[i] - center[i]) * axes[axis, i]
            positions[row, axis] = total


@kernel
def _hash(hashes: np.ndarray, words: np.ndarray, a: int, b: int) -> None:
    stream = np.empty(1, np.uint64)
    for row in range(a, b):
        total = np.uint64(0)
        for i in range(words.shape[1]):
            random.start(stream, words[row, i], i)
            total += stream[0]
        hashes[row] = total
