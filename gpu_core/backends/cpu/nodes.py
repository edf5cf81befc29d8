"""The node models' kernels on the CPU."""

from collections.abc import Mapping

import numpy as np

from gpu_core.backends.cpu import skipgram, walks
from gpu_core.backends.cpu.optimizers import rows_of
from gpu_core.backends.cpu.threads import in_parallel
from gpu_core.backends.device import Array, Arrays
from gpu_core.tasks.base import Tally
from gpu_core.tasks.nodes.tiles import FAN_RUN, Fans, Objective, Walk


def graph_of(arrays: Mapping[str, np.ndarray]) -> walks.Graph:
    aliases = arrays.get("edge_aliases", np.empty((0, 2), np.int32))
    return arrays["offsets"], arrays["neighbors"], aliases


class CpuNodeKernels:
    def __init__(self, buffers: Arrays, walk: Walk, objective: Objective) -> None:
        self._graph = graph_of(buffers)
        self._totals = buffers["totals"]
        self._walk = walk
        self._objective = objective

    def sample(
        self, tiles: Array, starts: Array, negatives: Array, fans: Fans | None, key: int
    ) -> None:
        common = (tiles, self._graph, starts, negatives, self._walk)
        if fans is None:
            in_parallel(lambda *span: walks.sample_walks(*common, key, *span), len(tiles))
        else:
            runs = -(-len(tiles) // FAN_RUN)
            in_parallel(lambda *span: walks.sample_fans(*common, fans, key, *span), runs)

    def train(
        self, tiles: Array, heads: Arrays, tails: Arrays, rate: float, concurrency: int
    ) -> None:
        dampings = (heads["damping"], tails["damping"])
        common = (tiles, (rows_of(heads), rows_of(tails)), dampings, self._objective, rate)
        parts = in_parallel(
            lambda *span: skipgram.train_tiles(*common, *span), len(tiles), concurrency
        )
        self._totals += np.sum(parts, axis=0)

    def tally(self) -> Tally:
        return Tally(*self._totals.tolist())
