"""Launching the search's kernels."""

from gpu_core.devices.cuda.launch import Kernel, structure
from gpu_core.devices.cuda.products import multiply
from gpu_core.devices.device import Array
from gpu_core.ops.search.buffers import SearchBuffers
from gpu_core.ops.search.cuda.modules import NEAREST, WARPS
from gpu_core.ops.search.kernels import Chunk, summing_error

_STEPS = (256, 2048)  # of a product's sides: cuBLAS ponders each new shape for a millisecond


class CudaSearchKernels:
    def __init__(self, buffers: SearchBuffers[Array]) -> None:
        self._buffers = buffers
        first, side = len(buffers.products), (buffers.places, buffers.operands, buffers.squares)
        self._queries = structure(*side)
        self._candidates = structure(*(array[first:] for array in side))
        self._operands = buffers.operands, buffers.operands[first:]
        self._vectors = structure(buffers.vectors, buffers.vectors.shape[1])
        self._center = Kernel(NEAREST, "center_rows", 32 * WARPS)
        self._select = Kernel(NEAREST, "select_nearest", 32 * WARPS)

    def compare(self, chunk: Chunk) -> None:
        own = self._buffers
        sizes = zip((chunk.queries, chunk.candidates), _STEPS, own.products.shape, strict=True)
        rows, padded = (min(-(-size // step) * step, most) for size, step, most in sizes)
        source = (self._vectors, own.center)
        if not chunk.seen:
            count = chunk.queries
            self._center.for_each(32 * count, *source, self._queries, count, count)
        self._center.for_each(32 * padded, *source, self._candidates, chunk.candidates, padded)
        shape = (1, rows, own.vectors.shape[1], padded)
        multiply(own.products, *self._operands, shape, (False, True))
        self._select.for_each(
            32 * chunk.queries,
            *(self._vectors, self._queries, self._candidates, own.products, padded),
            *(own.found, own.distances, structure(*chunk), summing_error(own.operands)),
        )
