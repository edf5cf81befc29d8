"""The node models' kernels on the CPU."""

from collections.abc import Mapping

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel
from gpu_core.devices.device import Array, Arrays, part_of
from gpu_core.engine.optimizers.cpu import rows_of
from gpu_core.tasks.base import Tally
from gpu_core.tasks.nodes.cpu import skipgram, walks, waves
from gpu_core.tasks.nodes.tiles import FAN_RUN, Fans, Objective, Walk

_FEWEST_TILES_OF_A_PIECE = 2


def graph_of(arrays: Mapping[str, np.ndarray]) -> walks.Graph:
    aliases = arrays.get("edge_aliases", np.empty((0, 2), np.int32))
    return arrays["offsets"], arrays["neighbors"], aliases


class CpuNodeKernels:
    def __init__(self, buffers: Arrays, walk: Walk, objective: Objective) -> None:
        self._graph = graph_of(buffers)
        self._totals, self._turns = buffers["totals"], buffers["turns"]
        self._wave = part_of(buffers, "wave")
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
        common = (tiles, (rows_of(heads), rows_of(tails)), self._objective, rate)
        self._turns.fill(0)
        if self._wave:
            wave = self._start_wave(concurrency, 0 if heads is tails else len(heads["values"]))
            parts = in_parallel(lambda *_: waves.train_tiles(*common, wave), wave.pieces)
        else:
            threads = min(concurrency, len(tiles))
            parts = in_parallel(lambda *_: skipgram.train_tiles(*common, self._turns), threads)
        self._totals += np.sum(parts, axis=0)

    def _start_wave(self, size: int, tail_shift: int) -> waves.Wave:
        turns, sums, claims = self._turns, self._wave["sums"], self._wave["claims"]
        pieces = min(THREADS, -(-size // _FEWEST_TILES_OF_A_PIECE))
        occurrences = np.empty(len(sums), np.int64)
        return waves.Wave(size, pieces, turns, sums, occurrences, tail_shift, claims.ravel())

    def tally(self) -> Tally:
        return Tally(*self._totals.tolist())
