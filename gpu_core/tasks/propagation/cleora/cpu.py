"""Cleora's steps on whole rows, on the host. No rounding depends on the number of threads."""

import numpy as np

from gpu_core.devices.cpu.device import CpuDevice
from gpu_core.devices.cpu.threads import THREADS, in_parallel, kernel
from gpu_core.ops.svd.cpu import by_blocks, summed_over_blocks

_NUMBERS_OF_A_THREAD = 2**18


class HostRows:
    def __init__(self, table: np.ndarray, weights: np.ndarray) -> None:
        self.table, self._weights, self._lengths = table, weights, np.zeros_like(weights)

    def randomize(self, key: int) -> None:
        CpuDevice(0).randomize(self.table, self.table.shape[1], 1.0, key)

    def write(self, values: np.ndarray) -> None:
        self.table[:] = values

    def prepare_host(self) -> None:
        pass

    def on_host(self, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.table, other

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        def of_rows(part: slice) -> np.ndarray:
            rows = self.table[part] * (roots := np.sqrt(self._weights[part]))[:, None]
            return np.vstack([roots @ rows, rows.T @ rows])

        sums = summed_over_blocks(of_rows, self.table)
        return sums[0], sums[1:]

    def transform(self, matrix: np.ndarray, shift: np.ndarray) -> None:
        by_blocks(lambda part: self._normalize(part, self.table[part] @ matrix, shift), self.table)

    def normalize(self) -> None:
        shift = np.zeros(self.table.shape[1], np.float32)
        in_parallel(
            lambda first, end: self._normalize(slice(first, end), self.table[first:end], shift),
            len(self.table),
            min(self.table.size // _NUMBERS_OF_A_THREAD, THREADS),
        )

    def mean_length(self) -> float:
        return float(self._weights @ self._lengths)

    def close(self) -> None:
        pass

    def _normalize(self, part: slice, source: np.ndarray, shift: np.ndarray) -> None:
        _normalize_rows(self.table[part], source, shift, self._weights[part], self._lengths[part])


@kernel
def _normalize_rows(
    target: np.ndarray,
    source: np.ndarray,
    shift: np.ndarray,
    weights: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """As in `normalize.cu`."""
    centred = np.empty_like(shift)  # a loop between arrays that may overlap is not vectorised
    for row in range(len(source)):
        squares = np.float32(0)
        for i in range(len(shift)):
            centred[i] = source[row, i] - shift[i]
            squares += centred[i] * centred[i]
        lengths[row] = length = np.sqrt(squares)
        scale = np.float32(1 / length if weights[row] > 0 and length > 0 else 0)
        for i in range(len(shift)):
            target[row, i] = centred[i] * scale
