"""Launching the search's kernels."""

import numpy as np

from gpu_core.devices.cuda.launch import Kernel, structure
from gpu_core.devices.device import Array, Queue
from gpu_core.ops.comparison import Metric
from gpu_core.ops.search.buffers import SPAN, TILE, SearchBuffers
from gpu_core.ops.search.kernels import WARPS, SearchChunk, nearest_module, summing_error
from gpu_core.planning.buffers import round_up


class CudaSearchKernels:
    def __init__(self, queue: Queue, buffers: SearchBuffers[Array], metric: Metric) -> None:
        self._queue, self._buffers = queue, buffers
        first, steps = len(buffers.products), buffers.operands.shape[1] // 16
        self._queries = structure(buffers.places, buffers.operands, buffers.squares, steps)
        self._candidates = buffers.operands[first:], buffers.squares[first:], steps
        self._vectors = structure(buffers.vectors, buffers.vectors.shape[1])
        module = nearest_module(metric)
        self._center, self._screen, self._exclude, self._select = (
            Kernel(module, name, 32 * WARPS)
            for name in ("center_rows", "screen", "exclude", "select_nearest")
        )
        self._staged: Array = buffers.exclusions
        self._excluded: list[np.ndarray] = []

    def exclude(self, pairs: np.ndarray) -> None:
        size = len(self._staged) if len(pairs) else 1
        self._excluded = [pairs[start : start + size] for start in range(0, len(pairs), size)]

    def compare(self, chunk: SearchChunk, first_place: int) -> None:
        own, sizes = self._buffers, structure(*chunk)
        padded, spans = round_up(chunk.candidates, TILE), -(-chunk.candidates // SPAN)
        sides = self._queries, structure(own.places[first_place:], *self._candidates)
        bounds = structure(own.products, own.flags, padded, spans)
        error = summing_error(own.operands)
        source = (self._vectors, own.center)
        if not chunk.seen:
            count = chunk.queries
            self._center.for_each(32 * count, *source, sides[0], True, count, count)
        self._center.for_each(32 * padded, *source, sides[1], False, chunk.candidates, padded)
        blocks = -(-chunk.queries // TILE), -(-spans // WARPS)
        self._screen(blocks, *sides, bounds, own.distances, sizes, error)
        for pairs in self._excluded:
            if not chunk.seen or len(self._excluded) > 1:  # otherwise they are still there
                self._queue.copy(self._staged[: len(pairs)], pairs)
            self._exclude.for_each(len(pairs), bounds, sizes, self._staged, len(pairs))
        lists = own.found, own.distances
        self._select.for_each(
            32 * chunk.queries, self._vectors, *sides, bounds, *lists, sizes, error
        )
