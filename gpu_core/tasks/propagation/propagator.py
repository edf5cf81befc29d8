"""Smoothing a table over a graph on a device, a slab of columns at a time."""

from collections.abc import Sequence

import numpy as np

from gpu_core.devices.cpu.threads import THREADS, in_parallel, kernel
from gpu_core.devices.device import Array
from gpu_core.engine.context import TaskContext
from gpu_core.engine.inputs import place_inputs
from gpu_core.engine.observer import Progress, Suspended
from gpu_core.ops.adjacency import Adjacency
from gpu_core.ops.sparse.csr import Csr
from gpu_core.ops.sparse.product import open_product
from gpu_core.planning.records import map_leaves
from gpu_core.tasks.propagation.footprint import Slabs

_NUMBERS_WORTH_THREADS = 2**18


class Propagator:
    """With T, whose product gives each node the weighted mean of its neighbours' rows."""

    def __init__(
        self, context: TaskContext, graph: Adjacency, hop_weights: Sequence[float], columns: int
    ) -> None:
        """`graph` is undirected. Progress is the share of `columns` that have been smoothed."""
        self._device, self._observer = context.devices[0], context.observer
        self._hop_weights, self._columns, self._done = hop_weights, columns, 0
        shares, self.strengths = _shares(graph)
        # Nodes that only the features have come last, and take no room on the device.
        self._nodes = max(int(np.searchsorted(graph.offsets, graph.offsets[-1])), 1)
        matrix = Csr(graph.offsets[: self._nodes + 1], graph.neighbors, shares)
        (self._matrix,) = place_inputs(context, matrix)
        self._slabs: Slabs[Array] = map_leaves(self._device.allocate, context.footprint.work)
        self._pinned: np.ndarray | None = None
        if self._device.kind != "cpu":
            self._pinned = self._device.host_zeros(context.footprint.work.start)
            self._device.pin(self._pinned)
        self._device.compute.mark().synchronize()  # `shares` may then be freed
        self._report()

    def smooth(self, table: np.ndarray, messages: np.ndarray | None = None) -> None:
        """In place: table[nodes, n] becomes the sum of each hop's weight times T^hop @ table.

        That is T @ `messages`, which are kept if there is room for them.
        """
        *nearer, farthest = self._hop_weights
        step = self._slabs.start.shape[1]
        with self._device.active():
            multiply = open_product(self._device)
            for first in range(0, table.shape[1], step):
                part = np.s_[: self._nodes, first : first + step]
                start, one, other = (_shaped(slab, table[part].shape) for slab in self._slabs)
                self._load(start, table[part], farthest)
                latest = start
                for weight in reversed(nearer):  # Horner's rule
                    multiply(one, self._matrix, latest, weight / farthest, start)
                    latest, one, other = one, other, one
                if messages is not None:
                    self._store(messages[part], latest)
                multiply(one, self._matrix, latest, 0, start)
                self._store(table[part], one)
                self._done += start.shape[1]
                self._report()
        table[self._nodes :] = 0

    def _load(self, slab: Array, source: np.ndarray, factor: float) -> None:
        if self._pinned is None:
            _copy(slab, source, factor)
        else:
            _copy(staged := _shaped(self._pinned, slab.shape), source, factor)
            self._device.compute.copy(slab, staged)

    def _store(self, target: np.ndarray, slab: Array) -> None:
        if self._pinned is None:
            _copy(target, slab, 1)
        else:
            self._device.compute.copy(staged := _shaped(self._pinned, slab.shape), slab)
            self._device.compute.mark().synchronize()
            _copy(target, staged, 1)

    def _report(self) -> None:
        self._observer.progress(Progress(self._done / self._columns, 0, None, None))
        if self._done < self._columns and self._observer.should_suspend():
            raise Suspended  # so short a run has no checkpoint, and starts again


def _shaped(buffer: Array, shape: tuple[int, ...]) -> Array:
    """Its first numbers as a contiguous matrix."""
    return buffer.reshape(-1)[: shape[0] * shape[1]].reshape(shape)


def _copy(target: np.ndarray, source: np.ndarray, factor: float) -> None:
    def copy_rows(first: int, end: int) -> None:
        np.multiply(source[first:end], factor, out=target[first:end])

    in_parallel(copy_rows, len(target), min(target.size // _NUMBERS_WORTH_THREADS, THREADS))


@kernel
def _shares(graph: Adjacency) -> tuple[np.ndarray, np.ndarray]:
    """float32[arcs]: each one's share of its node's weight, and float64[nodes]: that weight."""
    offsets, neighbors, weights = graph
    shares, strengths = np.empty(len(neighbors), np.float32), np.zeros(len(offsets) - 1)
    for node in range(len(strengths)):
        for arc in range(offsets[node], offsets[node + 1]):
            strengths[node] += weights[arc] if len(weights) else 1
        for arc in range(offsets[node], offsets[node + 1]):
            shares[arc] = (weights[arc] if len(weights) else 1) / strengths[node]
    return shares, strengths
