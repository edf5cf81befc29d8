"""The node models' kernels on a GPU."""

import numpy as np

from gpu_core.devices.cuda.launch import Kernel, rows_of, structure
from gpu_core.devices.device import Array, Arrays, part_of
from gpu_core.planning.footprint import row_width
from gpu_core.tasks.base import Tally
from gpu_core.tasks.nodes.tiles import FAN_RUN, Fans, Objective, Walk

_CACHED_BYTES = 2**24  # a table up to this size stays in the L2 cache
_SHARERS = 4  # tiles of a larger one that have the same negatives


class CudaNodeKernels:
    def __init__(self, buffers: Arrays, walk: Walk, objective: Objective) -> None:
        aliases = buffers.get("edge_aliases")
        self._graph = structure(buffers["offsets"], buffers["neighbors"], aliases)
        self._totals, self._turns = buffers["totals"], buffers["turns"]
        self._undamped = buffers["undamped"]
        self._row_bytes = 4 * row_width(objective.dim)
        self._walk = structure(*walk)
        self._objective = structure(
            objective.dim, objective.negatives, objective.weight_decay, objective.max_pull
        )
        variant = {"WEIGHTED": aliases is not None, "BIASED": walk.biased}
        self._sample_walks = Kernel("tasks/nodes/cuda/walks", "sample_walks", 64, **variant)
        self._sample_fans = Kernel("tasks/nodes/cuda/walks", "sample_fans", 32, **variant)
        self._wave = part_of(buffers, "wave")
        self._train = Kernel(
            "tasks/nodes/cuda/waves" if self._wave else "tasks/nodes/cuda/skipgram",
            "train_tiles",
            256,
            WIDTH=row_width(objective.dim),
            OPTIMIZER=objective.optimizer,
            NEGATIVE_GROUPS=objective.negative_groups,
        )

    def sample(
        self, tiles: Array, starts: Array, negatives: Array, fans: Fans | None, key: int
    ) -> None:
        nodes = structure(starts, negatives, len(starts))
        common = (tiles, len(tiles), self._graph, nodes, self._walk)
        if fans is None:
            sharers = _SHARERS if len(starts) * self._row_bytes > _CACHED_BYTES else 1
            self._sample_walks.for_each(len(tiles), *common, sharers, np.uint64(key))
        else:
            self._sample_fans(-(-len(tiles) // FAN_RUN), *common, structure(*fans), np.uint64(key))

    def train(
        self, tiles: Array, heads: Arrays, tails: Arrays, rate: float, concurrency: int
    ) -> None:
        sides = [structure(*rows_of(side)) for side in (heads, tails)]
        blocks = min(concurrency, len(tiles))
        arguments = (tiles, len(tiles), *sides, self._undamped, self._objective, rate, self._totals)
        if not self._wave:
            self._train(blocks, *arguments, self._turns)
            return
        claims = self._wave["claims"]
        wave = (self._turns, claims[0], claims[int(heads is not tails)], self._wave["sums"])
        self._train.together(blocks, *arguments, structure(*wave))

    def tally(self) -> Tally:
        return Tally(*self._totals.get().tolist())
