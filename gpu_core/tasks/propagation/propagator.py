"""Smoothing a table over a graph on a device, a slab of columns at a time."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from gpu_core.devices.cpu.threads import THREADS, in_parallel, kernel
from gpu_core.devices.device import Array, shaped
from gpu_core.engine.context import TaskContext, place_inputs
from gpu_core.engine.observer import Progress, Suspended
from gpu_core.engine.tables import HostTable
from gpu_core.ops.adjacency import Adjacency
from gpu_core.ops.sparse.csr import Csr
from gpu_core.ops.sparse.product import open_product
from gpu_core.planning.buffers import map_leaves
from gpu_core.results.artifacts import Export
from gpu_core.results.files import MemoryFiles
from gpu_core.tasks.propagation.config import MESSAGES
from gpu_core.tasks.propagation.footprint import PropagationBuffers

_NUMBERS_OF_A_THREAD = 2**18

Window = tuple[np.ndarray, int, np.ndarray]
"""A contiguous matrix, a first column, and a scale for each row."""


class RowScales(NamedTuple):
    """float32[nodes] each. A table Y becomes `after` * smoothed(`before` * Y) + `kept` * Y."""

    before: np.ndarray
    after: np.ndarray
    kept: np.ndarray
    """1 for a node without edges."""


class NodeTables(NamedTuple):
    """float32[nodes, dim] each."""

    vectors: np.ndarray
    messages: np.ndarray

    @classmethod
    def zeros(cls, nodes: int, dim: int) -> Self:
        return cls(*(np.zeros((nodes, dim), np.float32) for _ in cls._fields))

    def files(self, ids: pa.Array) -> MemoryFiles:
        tables = zip(("embeddings", MESSAGES), map(HostTable.of, self), strict=True)
        return MemoryFiles([Export(stem, ids, {"vector": table}) for stem, table in tables])


class Propagator:
    """Applies polynomials of T, the matrix that gives each node its neighbours' weighted mean."""

    def __init__(self, context: TaskContext, graph: Adjacency, columns: int) -> None:
        """`graph` is undirected. Progress is the share of `columns` that have been smoothed.

        It allocates the context's footprint. Use it with the device active.
        """
        self.device, self._observer = context.devices[0], context.observer
        self.work: PropagationBuffers[Array] = map_leaves(
            self.device.allocate, context.footprint.work
        )
        self._columns, self._done, self._multiply = columns, 0, open_product(self.device)
        shares, self.strengths = _shares(graph)
        # Nodes that only the features have come last, and take no room on the device.
        self._offsets = graph.offsets[: len(self.work.slabs.start) + 1]
        self.nodes = len(self._offsets) - 1
        (self._matrix,) = place_inputs(context, Csr(self._offsets, graph.neighbors, shares))
        self._slab = context.footprint.work.slabs.start
        self.device.compute.mark().synchronize()  # `shares` may then be freed
        self._started = time.perf_counter()
        self.advance(0)

    @property
    def neighbor_counts(self) -> np.ndarray:
        return np.diff(self._offsets)

    def advance(self, columns: int) -> None:
        """Report that so many more are done."""
        self._done = min(self._done + columns, self._columns)
        done, elapsed = self._done / self._columns, time.perf_counter() - self._started
        self._observer.progress(Progress(done, 0, None, elapsed * (1 / done - 1) if done else None))
        if self._done < self._columns and self._observer.should_suspend():
            raise Suspended  # so short a run has no checkpoint, and starts again

    def finish(self) -> None:
        """Report that all is done, for a job that needed fewer columns than it might have."""
        self.advance(self._columns)

    def smooth(
        self,
        table: np.ndarray,
        columns: range,
        hop_weights: Sequence[float],
        scales: RowScales,
        messages: np.ndarray | None = None,
    ) -> None:
        """Smooth these `columns` of a contiguous table[nodes, n] in place.

        The sum of each hop's weight times T^hop @ table is also T @ `messages`, which are written
        if they are given.
        """
        before = scales.before * np.float32(hop_weights[-1])
        for first, start in self._slabs_of(table, columns, before):
            sent, received = self._hop(start, hop_weights)
            if messages is not None:
                self._store(messages, first, sent)
            self._store(table, first, received, scales)

    def smooth_on_device(
        self, table: Array, hop_weights: Sequence[float], scales: RowScales
    ) -> None:
        """Smooth in place all of a table[nodes, n] that is no wider than a slab."""
        assert self.work.fit is not None
        own, placed = table[: self.nodes], shaped(self.work.fit.scales, (3, self.nodes, 1))
        scales = scales._replace(before=scales.before * np.float32(hop_weights[-1]))
        for target, values in zip(placed, scales, strict=True):
            self.device.compute.copy(target, values[: self.nodes, None])
        start, (before, after, kept) = shaped(self.work.slabs.start, own.shape), placed
        self.device.xp.multiply(own, before, out=start)
        received = self._hop(start, hop_weights)[1]
        received *= after
        own *= kept
        own += received

    def whole_tables(self, width: int) -> tuple[Array, Array] | None:
        """A table[nodes, width] on the device and a spare, if it has room to work on whole rows."""
        start, spare, _ = self.work.slabs
        if width > start.shape[1] or (self.device.kind != "cpu" and self.work.rows is None):
            return None
        return shaped(start, (self.nodes, width)), shaped(spare, (self.nodes, width))

    def filter(
        self, table: Array, shifts: Sequence[float], messages: np.ndarray | None = None
    ) -> None:
        """Multiply `table` in place by T + shift, for each of an even number of `shifts`.

        It is the first of the `whole_tables`, or where there are none a table on the host. Only
        then can `messages` be given, which get the table as it was before the last product.
        """
        if self.whole_tables(width := table.shape[1]):
            self._shifted_products(table, shifts)
            return
        for first, slab in self._slabs_of(table, range(width), self._plain.before):
            sent = self._shifted_products(slab, shifts)
            if messages is not None:
                self._store(messages, first, sent)
            self._store(table, first, slab)

    def filter_with_messages(self, table: Array, shifts: Sequence[float]) -> Array:
        """`filter`, which returns the messages: the spare of the `whole_tables`, if it has any."""
        if tables := self.whole_tables(table.shape[1]):
            self.filter(table, shifts)
            return tables[1]
        self.filter(table, shifts, messages := np.empty_like(table))
        return messages

    def _shifted_products(self, slab: Array, shifts: Sequence[float]) -> Array:
        """Returns the spare slab, which holds what went into the last product."""
        spare = shaped(self.work.slabs.even, slab.shape)
        for shift in shifts:
            self._multiply(spare, self._matrix, slab, shift, slab)
            slab, spare = spare, slab
        return spare

    def _hop(self, start: Array, hop_weights: Sequence[float]) -> tuple[Array, Array]:
        """The slab before the last hop, and after it. `start` has the last hop's weight."""
        (*nearer, farthest), latest = hop_weights, start
        one, other = (shaped(slab, start.shape) for slab in self.work.slabs[1:])
        for weight in reversed(nearer):  # Horner's rule
            self._multiply(one, self._matrix, latest, weight / farthest, start)
            latest, one, other = one, other, one
        self._multiply(one, self._matrix, latest, 0, start)
        self.advance(start.shape[1])
        return latest, one

    def _slabs_of(
        self, table: np.ndarray, columns: range, scales: np.ndarray
    ) -> Iterator[tuple[int, Array]]:
        """Each slab's first column, and the slab on the device, with its rows scaled."""
        step = self._slab.shape[1]
        for first in columns[::step]:
            shape = (self.nodes, min(step, columns.stop - first))
            start = shaped(self.work.slabs.start, shape)
            staged = start if self.device.kind == "cpu" else shaped(self._pinned, shape)
            _blend(shape, (staged, 0, self._plain.kept), (table, first, scales))
            if staged is not start:
                self.device.compute.copy(start, staged)
            yield first, start

    def _store(
        self, table: np.ndarray, first: int, slab: Array, scales: RowScales | None = None
    ) -> None:
        """Write a slab to a table on the host, from the column `first` on."""
        if self.device.kind != "cpu":
            self.device.compute.copy(staged := shaped(self._pinned, slab.shape), slab)
            self.device.compute.mark().synchronize()
            slab = staged
        _, after, kept = scales or self._plain
        _blend(slab.shape, (table, first, kept), (slab, 0, after))

    @cached_property
    def _plain(self) -> RowScales:
        ones = np.ones(self.nodes, np.float32)
        return RowScales(ones, ones, np.zeros_like(ones))

    @cached_property
    def _pinned(self) -> np.ndarray:
        self.device.pin(pinned := self.device.host_zeros(self._slab))
        return pinned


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


def _shares(graph: Adjacency) -> tuple[np.ndarray, np.ndarray]:
    """float32[arcs]: each one's share of its node's weight, and float64[nodes]: that weight."""
    shares, strengths = np.empty(len(graph.neighbors), np.float32), np.empty(len(graph.offsets) - 1)
    pieces = min(len(shares) // _NUMBERS_OF_A_THREAD, THREADS)
    in_parallel(lambda *span: _share(graph, shares, strengths, *span), len(strengths), pieces)
    return shares, strengths


@kernel
def _share(graph: Adjacency, shares: np.ndarray, strengths: np.ndarray, a: int, b: int) -> None:
    offsets, _, weights = graph
    for node in range(a, b):
        strength = 0.0
        for arc in range(offsets[node], offsets[node + 1]):
            strength += weights[arc] if len(weights) else 1
        for arc in range(offsets[node], offsets[node + 1]):
            shares[arc] = (weights[arc] if len(weights) else 1) / strength
        strengths[node] = strength
