"""The kernels of layouts on a GPU."""

import numpy as np

from gpu_core.devices.cuda.launch import Kernel, rows_of, structure
from gpu_core.devices.cuda.products import multiply
from gpu_core.devices.device import Arrays
from gpu_core.tasks.layout.kernels import (
    MEASURED_EVERY,
    MOST_ARCS,
    SHAKE,
    TILE,
    Chunk,
    Pull,
    summing_error,
)
from gpu_core.tasks.layout.params import MAX_NEGATIVES, MAX_NEIGHBORS

_WARPS = 4
_STEPS = (256, 2048)  # of a product's sides: cuBLAS ponders each new shape for a millisecond


class CudaSearchKernels:
    def __init__(self, buffers: Arrays) -> None:
        self._buffers = buffers
        first, names = len(buffers["products"]), ("places", "operands", "squares")
        self._queries = structure(*(buffers[name] for name in names))
        self._candidates = structure(*(buffers[name][first:] for name in names))
        self._operands = buffers["operands"], buffers["operands"][first:]
        self._vectors = structure(buffers["vectors"], buffers["vectors"].shape[1])
        self._center, self._select = (
            Kernel(
                "ops/search/nearest", name, 32 * _WARPS, WARPS=_WARPS, MAX_NEIGHBORS=MAX_NEIGHBORS
            )
            for name in ("center_rows", "select_nearest")
        )

    def compare(self, chunk: Chunk) -> None:
        own = self._buffers
        sizes = zip((chunk.queries, chunk.candidates), _STEPS, own["products"].shape, strict=True)
        rows, padded = (min(-(-size // step) * step, most) for size, step, most in sizes)
        source = (self._vectors, own["center"])
        if not chunk.seen:
            count = chunk.queries
            self._center.for_each(32 * count, *source, self._queries, count, count)
        self._center.for_each(32 * padded, *source, self._candidates, chunk.candidates, padded)
        shape = (1, rows, own["vectors"].shape[1], padded)
        multiply(own["products"], *self._operands, shape, (False, True))
        self._select.for_each(
            32 * chunk.queries,
            *(self._vectors, self._queries, self._candidates, own["products"], padded),
            *(own["found"], own["distances"], structure(*chunk), summing_error(own["operands"])),
        )


class CudaForceKernels:
    def __init__(self, buffers: Arrays, dim: int, optimizer: int) -> None:
        self._graph = structure(buffers["offsets"], buffers["neighbors"], buffers["weights"])
        self._totals, self._dim = buffers["totals"], dim
        constants = {
            "POINTS": TILE,
            "MOST_ARCS": MOST_ARCS,
            "SHAKE": SHAKE,
            "MEASURED_EVERY": MEASURED_EVERY,
            "MAX_NEGATIVES": MAX_NEGATIVES,
            "OPTIMIZER": optimizer,
        }
        self._pull = Kernel("tasks/layout/cuda/forces", "pull_points", TILE, **constants)
        self._move = Kernel("tasks/layout/cuda/forces", "move_points", TILE, **constants)

    def pull(self, heads: Arrays, tails: Arrays, pull: Pull, key: int) -> None:
        sides = [structure(side["values"], side["damping"]) for side in (heads, tails)]
        rows, outputs = len(heads["values"]), (heads["gradient"], self._totals)
        self._pull.for_each(
            rows, self._graph, *sides, rows, structure(*pull), np.uint64(key), *outputs
        )

    def move(self, points: Arrays, rate: float) -> None:
        count, rows = len(points["values"]), structure(*rows_of(points))
        self._move.for_each(count, rows, points["gradient"], count, self._dim, rate)
