"""Smoothing a table over a graph on a device, a slab of columns at a time."""

import time
from collections.abc import Sequence
from typing import NamedTuple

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

_NUMBERS_OF_A_THREAD = 2**18

Window = tuple[np.ndarray, int, np.ndarray]
"""A contiguous matrix, a first column, and a scale for each row."""


class RowScales(NamedTuple):
    """float32[nodes] each. A table Y becomes `after` * smoothed(`before` * Y) + `kept` * Y."""

    before: np.ndarray
    after: np.ndarray
    kept: np.ndarray
    """1 for a node without edges."""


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
        self._started = time.perf_counter()
        self._report()

    def smooth(
        self,
        table: np.ndarray,
        columns: range,
        scales: RowScales,
        messages: np.ndarray | None = None,
    ) -> None:
        """In place, on these `columns` of a contiguous table[nodes, n].

        The sum of each hop's weight times T^hop @ table is also T @ `messages`, which are written
        if they are given.
        """
        *nearer, farthest = self._hop_weights
        step, before = self._slabs.start.shape[1], scales.before * np.float32(farthest)
        ones, zeros = np.ones_like(before), np.zeros_like(before)
        with self._device.active():
            multiply = open_product(self._device)
            for first in columns[::step]:
                shape = (self._nodes, min(step, columns.stop - first))
                start, one, other = (_shaped(slab, shape) for slab in self._slabs)
                staged = start if self._pinned is None else _shaped(self._pinned, shape)
                _blend(shape, (staged, 0, zeros), (table, first, before))
                if staged is not start:
                    self._device.compute.copy(start, staged)
                latest = start
                for weight in reversed(nearer):  # Horner's rule
                    multiply(one, self._matrix, latest, weight / farthest, start)
                    latest, one, other = one, other, one
                if messages is not None:
                    _blend(shape, (messages, first, zeros), (self._on_host(latest), 0, ones))
                multiply(one, self._matrix, latest, 0, start)
                _blend(shape, (table, first, scales.kept), (self._on_host(one), 0, scales.after))
                self._done += shape[1]
                self._report()

    def _on_host(self, slab: Array) -> np.ndarray:
        if self._pinned is None:
            return slab
        self._device.compute.copy(staged := _shaped(self._pinned, slab.shape), slab)
        self._device.compute.mark().synchronize()
        return staged

    def _report(self) -> None:
        done, elapsed = self._done / self._columns, time.perf_counter() - self._started
        self._observer.progress(Progress(done, 0, None, elapsed * (1 / done - 1) if done else None))
        if self._done < self._columns and self._observer.should_suspend():
            raise Suspended  # so short a run has no checkpoint, and starts again


def _shaped(buffer: Array, shape: tuple[int, ...]) -> Array:
    """Its first numbers as a contiguous matrix."""
    return buffer.reshape(-1)[: shape[0] * shape[1]].reshape(shape)


def _blend(shape: tuple[int, int], target: Window, source: Window) -> None:
    """The target becomes the sum of both, each scaled by row."""
    rows, width = shape
    pieces = min(rows * width // _NUMBERS_OF_A_THREAD, THREADS)
    in_parallel(lambda *span: _blend_rows(*target, *source, width, *span), rows, pieces)


@kernel
def _blend_rows(
    target: np.ndarray,
    to: int,
    kept: np.ndarray,
    source: np.ndarray,
    start: int,
    scales: np.ndarray,
    width: int,
    a: int,
    b: int,
) -> None:
    for row in range(a, b):
        own, other = target[row, to : to + width], source[row, start : start + width]
        keep, scale = kept[row], scales[row]
        for i in range(width):
            own[i] = (keep * own[i] if keep else np.float32(0)) + scale * other[i]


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
