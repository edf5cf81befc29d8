"""A run of ALS. An epoch solves the items and then the users, and a step is one chunk."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from gpu_core.data.background import Background, beside
from gpu_core.data.columns import chunks
from gpu_core.data.datasets import Interactions
from gpu_core.data.threads import for_each
from gpu_core.devices.device import Array, Device
from gpu_core.engine import checkpoint
from gpu_core.engine.context import TaskContext, place_inputs
from gpu_core.engine.stepper import LossTotals
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.training import iterate
from gpu_core.ops.adjacency import Adjacency, strengths
from gpu_core.ops.seeds import random_key
from gpu_core.ops.sparse.csr import Csr, csr_of
from gpu_core.ops.sparse.product import transposed
from gpu_core.planning.buffers import Buffer, Column, map_leaves
from gpu_core.spec.config import Config
from gpu_core.tasks.recommend.als.footprint import AlsBuffers, AlsInputs
from gpu_core.tasks.recommend.als.kernels import (
    MANY_PARTNERS,
    AlsKernels,
    Passes,
    RowChunk,
)
from gpu_core.tasks.recommend.config import AlsParams
from gpu_core.tasks.recommend.factors import EarlierVectors, Trained, matrix_of

_STARTING_LENGTH = 0.1


class FactorTable:
    """The users or the items: their table on the host, and one partition of it on the device."""

    def __init__(self, device: Device, slot: Array, count: int, dim: int, in_place: bool) -> None:
        """With `in_place`, the slot is also the host's copy."""
        self._device, self._slot, self.count = device, slot, count
        self._first: int | None = None
        self._changed, self._is_blank, self._pinning = False, True, Background()
        values = slot
        if not in_place:
            values = device.host_zeros(Buffer("table", (count, slot.shape[1])))
            self._pinning.start(device.pin, values)
        self._table = HostTable(values, count, dim, columns={Column("values"): values})

    @property
    def table(self) -> HostTable:
        """The host's copy. Until it is first asked for it holds zeros, and is pinned meanwhile."""
        self._pinning.wait()
        self._is_blank = False
        return self._table

    def partitions(self) -> Iterator[slice]:
        count, size = self.count, len(self._slot)
        return (slice(first, min(first + size, count)) for first in range(0, count, size))

    def bring(self, partition: slice, to_change: bool = False) -> Array:
        rows = self._slot[: partition.stop - partition.start]
        if self._first != partition.start:
            self._write_back()
            if not self._is_blank:  # or the slot still has the zeros that it was allocated with
                self._copy(rows, self.table.values[partition])
            self._first = partition.start
        self._changed |= to_change
        return rows

    def download(self) -> HostTable:
        self._write_back()
        self._device.compute.mark().synchronize()
        return self.table

    def forget(self) -> None:
        """Call it after changing the host's table."""
        self._first = None

    def _write_back(self) -> None:
        if self._changed:
            on_host = self.table.values[self._first :][: len(self._slot)]
            self._copy(on_host, self._slot[: len(on_host)])
        self._changed = False

    def _copy(self, target: Array, source: Array) -> None:
        if self.table.values is not self._slot:
            self._device.compute.copy(target, source)


def open_kernels(device: Device, work: AlsBuffers[Array], deterministic: bool) -> AlsKernels:
    if device.kind == "cuda":
        from gpu_core.tasks.recommend.als.cuda import CudaAlsKernels

        return CudaAlsKernels(work)
    from gpu_core.tasks.recommend.als.cpu import CpuAlsKernels

    return CpuAlsKernels(work, deterministic)


class AlsStep(NamedTuple):
    own: FactorTable
    other: FactorTable
    partition: slice
    chunk: RowChunk
    rows: np.ndarray
    penalties: np.ndarray
    samples: int


def steps_of(
    params: AlsParams,
    sides: tuple[FactorTable, FactorTable],
    matrix: Csr[np.ndarray],
    is_trained: np.ndarray,
    most_rows: int,
) -> Iterator[AlsStep]:
    """The steps that solve the first of the `sides`, whose pairs are in `matrix`."""
    weights = strengths(Adjacency(*matrix), False)[0] * len(matrix.indices)  # their mean is 1
    weights += params.unobserved_weight * sides[1].count
    penalties = (params.regularization * weights).astype(np.float32)
    for partition in sides[0].partitions():
        sizes = np.diff(matrix.offsets[partition.start : partition.stop + 1])
        order = np.argsort(~sizes.clip(max=2**16 - 1).astype(np.uint16), kind="stable")  # by radix
        order = order.astype(np.int32)
        order = order[is_trained[partition][order]]
        for start in range(0, len(order), most_rows):
            rows = order[start : start + most_rows]
            chunk = RowChunk(len(rows), int((sizes[rows] > MANY_PARTNERS).sum()), partition.start)
            own, samples = penalties[partition][rows], int(sizes[rows].sum())
            yield AlsStep(sides[0], sides[1], partition, chunk, rows, own, samples)


class AlsSolver:
    def __init__(
        self,
        spec: Config[AlsParams],
        device: Device,
        work: AlsBuffers[Array],
        sides: dict[str, FactorTable],
        pairs: dict[FactorTable, Csr[Array]],
        epoch: list[AlsStep],
    ) -> None:
        self._params, self._epochs = spec.params, math.ceil(spec.epochs)
        self._device, self._work, self._sides, self._epoch = device, work, sides, epoch
        with device.active():
            self._kernels = open_kernels(device, work, spec.deterministic)
        self._pairs, self._pairs_met = pairs, 0

    def run(self, done: float) -> Iterator[float]:
        steps, fixed = self._epochs * len(self._epoch), None
        for number in range(round(done * steps), steps):
            step = self._epoch[number % len(self._epoch)]
            with self._device.active():
                if step.other is not fixed:
                    self._find_gram(fixed := step.other)
                self._solve(step)
            self._pairs_met += step.samples
            yield (number + 1) / steps

    def totals(self) -> LossTotals:
        """An epoch meets each pair from both sides."""
        loss = float(self._device.read(self._work.loss)[0])
        return LossTotals(self._pairs_met / 2, loss, self._pairs_met)

    def download(self) -> Tables:
        return {name: side.download() for name, side in self._sides.items()}

    def _find_gram(self, side: FactorTable) -> None:
        work, xp = self._work, self._device.xp
        self._device.clear(work.gram)
        for partition in side.partitions():
            self._kernels.gram_of(side.bring(partition))
            xp.add(work.gram, work.gram_part, out=work.gram)
        xp.multiply(work.gram, np.float32(self._params.unobserved_weight), out=work.gram)

    def _solve(self, step: AlsStep) -> None:
        kernels, chunk, queue = self._kernels, step.chunk, self._device.compute
        values = step.own.bring(step.partition, to_change=True)
        queue.copy(self._work.rows[: chunk.size], step.rows)
        queue.copy(self._work.penalties[: chunk.size], step.penalties)
        passes, count = 1 + self._params.cg_steps, step.other.count
        partitions = list(step.other.partitions())
        at_once = passes if len(partitions) == 1 else 1
        for start, part in product(range(0, passes, at_once), partitions):
            own = Passes(start, start + at_once, part.start, part.start == 0, part.stop == count)
            kernels.advance(chunk, values, self._pairs[step.own], step.other.bring(part), own)


def train_als(
    spec: Config[AlsParams],
    context: TaskContext,
    dataset: Interactions,
    earlier: EarlierVectors | None,
) -> Trained:
    """A column that starts as zeros on both sides stays so, which leaves room for the trend."""
    matrix = matrix_of(dataset, spec.params.confidence, spec.params.half_life)
    (device,), footprint, dim = context.devices, context.footprint, spec.dim
    work, search = map_leaves(device.allocate, footprint.work)
    users, items = (
        FactorTable(device, slot, count, dim, footprint.tables_stay_in_place)
        for slot, count in zip((work.users, work.items), matrix.shape, strict=True)
    )
    done = None
    if context.resume_from:
        done = checkpoint.restore(context.resume_from, {"users": users.table, "items": items.table})
    if done is None:
        scale = _STARTING_LENGTH * math.sqrt(3 / dim)
        for partition in users.partitions():  # the items follow from them in the first step
            key = random_key(spec.seed, partition.start)
            device.randomize(
                users.bring(partition, to_change=True), dim - spec.params.trend, scale, key
            )
        if earlier:
            earlier.initialize(matrix, users.download(), items.table)
            if spec.params.trend or earlier.have_trend:
                for table in (users.table, items.table):
                    for_each(lambda it: it.fill(0), chunks(table.values[:, dim - 1]))
            users.forget()

    by_user, most = csr_of(matrix), len(work.rows)
    if not footprint.inputs[0].values.nbytes:
        by_user = by_user._replace(values=by_user.values[:0])
    of_users, of_items = (np.ones(count, bool) for count in matrix.shape)
    if earlier:
        of_users, of_items = earlier.user_lr_scales > 0, earlier.item_lr_scales > 0
    second = beside(lambda: list(steps_of(spec.params, (users, items), by_user, of_users, most)))
    by_item = transposed(by_user, matrix.shape[1])
    first = beside(lambda: list(steps_of(spec.params, (items, users), by_item, of_items, most)))
    (placed,) = place_inputs(context, AlsInputs(by_user, by_item))
    sides, pairs = {"users": users, "items": items}, dict(zip((users, items), placed, strict=True))
    solver = AlsSolver(spec, device, work, sides, pairs, [*first.result(), *second.result()])
    monitor = iterate(spec, context, solver, done or 0)
    monitor.finish(diverged_loss=math.inf)
    return Trained(users.table, items.table, monitor.samples, search)
