"""Running the node models' kernels on all cores."""

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel
from gpu_core.devices.device import Array
from gpu_core.engine.optimizers.cpu import rows_of
from gpu_core.engine.stepper import LossTotals
from gpu_core.tasks.nodes.cpu import hogwild, synchronous, walks
from gpu_core.tasks.nodes.footprint import NodeBuffers, WalkGraph
from gpu_core.tasks.nodes.kernels import Side
from gpu_core.tasks.nodes.tiles import FAN_RUN, Fans, Objective, Walk

_FEWEST_TILES_OF_A_PIECE = 2


def graph_of(graph: WalkGraph[np.ndarray]) -> walks.Graph:
    offsets, neighbors, aliases = graph
    return offsets, neighbors, np.empty((0, 2), np.int32) if aliases is None else aliases


class CpuNodeKernels:
    def __init__(
        self, graph: WalkGraph[Array], work: NodeBuffers[Array], walk: Walk, objective: Objective
    ) -> None:
        self._graph, self._walk, self._objective = graph_of(graph), walk, objective
        self._totals, self._counter, self._sync = work.totals, work.work_counter, work.sync

    def sample(
        self, tiles: Array, starts: Array, negatives: Array, fans: Fans | None, key: int
    ) -> None:
        common = (tiles, self._graph, starts, negatives, self._walk)
        if fans is None:
            in_parallel(lambda *span: walks.sample_walks(*common, key, *span), len(tiles))
        else:
            runs = -(-len(tiles) // FAN_RUN)
            in_parallel(lambda *span: walks.sample_fans(*common, fans, key, *span), runs)

    def train(self, tiles: Array, heads: Side, tails: Side, rate: float, concurrency: int) -> None:
        common = (tiles, (rows_of(heads), rows_of(tails)), self._objective, rate)
        self._counter.fill(0)
        if self._sync is None:
            threads = min(concurrency, len(tiles))
            parts = in_parallel(lambda *_: hogwild.train_tiles(*common, self._counter), threads)
        else:
            sums, claims = self._sync
            batch = synchronous.SyncBatch(
                size=concurrency,
                pieces=min(THREADS, -(-concurrency // _FEWEST_TILES_OF_A_PIECE)),
                counter=self._counter,
                sums=sums,
                occurrences=np.empty(len(sums), np.int64),
                tail_shift=0 if heads is tails else len(heads.values),
                claims=claims.ravel(),
            )
            parts = in_parallel(lambda *_: synchronous.train_tiles(*common, batch), batch.pieces)
        self._totals += np.sum(parts, axis=0)

    def totals(self) -> LossTotals:
        return LossTotals(*self._totals.tolist())
