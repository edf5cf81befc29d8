"""Cleora's steps on whole rows, on a GPU. Use them with the device active."""

import numpy as np

from gpu_core.data.background import Background
from gpu_core.devices.cuda.launch import Kernel
from gpu_core.devices.cuda.products import multiply
from gpu_core.devices.device import Array, Device, shaped
from gpu_core.planning.buffers import Buffer
from gpu_core.tasks.propagation.cleora.kernels import NORMALIZE
from gpu_core.tasks.propagation.footprint import RowBuffers

_WARPS = 8
_ROWS_OF_A_SUM = 2**20  # a longer sum in float32 would lose its later terms


class CudaRows:
    def __init__(
        self,
        device: Device,
        tables: tuple[Array, Array],
        work: RowBuffers[Array],
        weights: np.ndarray,
    ) -> None:
        """`tables` are the table and a spare of its shape."""
        self._device, (self.table, self._spare) = device, tables
        count, dim = self.table.shape
        self._weights, self._lengths = work.weights[:count], work.lengths[:count]
        self._square, self._row = shaped(work.square, (dim, dim)), work.row[:dim]
        self._kernel = Kernel(NORMALIZE, "normalize_rows", 32 * _WARPS)
        device.compute.copy(self._weights, weights)
        self._on_host = [device.host_zeros(Buffer("rows", (count, dim))) for _ in tables]
        self._pinning = Background()

    def randomize(self, key: int) -> None:
        self._device.randomize(self.table, self.table.shape[1], 1.0, key)

    def write(self, values: np.ndarray) -> None:
        self._device.compute.copy(self.table, values)
        self._device.compute.mark().synchronize()  # `values` may then be freed

    def prepare_host(self) -> None:
        """A copy to fresh memory would take longer than all the rounds."""
        self._pinning.start(lambda: list(map(self._device.pin, self._on_host)))

    def on_host(self, other: Array) -> tuple[np.ndarray, np.ndarray]:
        self._pinning.wait()
        for target, source in zip(self._on_host, (self.table, other), strict=True):
            self._device.compute.copy(target, source)
        self._device.compute.mark().synchronize()
        return self._on_host[0], self._on_host[1]

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        count, dim = self.table.shape
        self._device.xp.multiply(self.table, shaped(self._weights, (count, 1)), out=self._spare)
        for start in range(0, count, _ROWS_OF_A_SUM):
            part, add = slice(start, start + _ROWS_OF_A_SUM), start > 0
            rows, weighted, weights = self.table[part], self._spare[part], self._weights[part]
            multiply(self._row, weights, rows, (1, 1, *rows.shape), (False, False), add)
            multiply(self._square, weighted, rows, (1, dim, *rows.shape), (True, False), add)
        return self._device.read(self._row), self._device.read(self._square)

    def transform(self, matrix: np.ndarray, shift: np.ndarray) -> None:
        self._device.compute.copy(self._square, matrix)
        self._device.compute.copy(self._row, shift)
        shape = (1, len(self.table), *matrix.shape)
        multiply(self._spare, self.table, self._square, shape, (False, False))
        self._normalize(self._spare)

    def normalize(self) -> None:
        self._device.clear(self._row)
        self._normalize(self.table)

    def mean_length(self) -> float:
        shape, total = (1, 1, len(self.table), 1), self._row[:1]
        multiply(total, self._weights, self._lengths, shape, (False, False))
        return float(self._device.read(total)[0])

    def close(self) -> None:
        self._pinning.wait()

    def _normalize(self, source: Array) -> None:
        count, dim = source.shape
        operands = (self.table, source, self._row, self._weights, self._lengths)
        self._kernel(-(-count // _WARPS), *operands, count, dim)
