"""A footprint, allocated: the tables on the host and the buffers on each device."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from gpu_core.devices.cpu.device import CpuDevice
from gpu_core.devices.device import Array, Device
from gpu_core.engine.context import TaskContext, pinned_copy, place_inputs
from gpu_core.engine.partition.assignment import Assignment
from gpu_core.engine.partition.cache import Cache, HostColumns, Key, PartitionCache, Slot
from gpu_core.engine.partition.schedule import Block
from gpu_core.engine.stepper import DeviceArrays, TrainingSetup
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.team.cache import TeamCache
from gpu_core.engine.team.courier import Courier
from gpu_core.engine.team.shares import Shares
from gpu_core.engine.team.team import HandedOver
from gpu_core.ops.seeds import random_key
from gpu_core.planning.buffers import Column, Columns, Placement, TableSpec, leaves, map_leaves
from gpu_core.planning.footprint import DeviceBuffers

FixedColumns = HostColumns


class Workspace:
    """The work buffers are also the task's to use before and after training.

    On several workers, `tables` are this one's shares until `finish` gives the leader all values.
    """

    def __init__(self, context: TaskContext, degrees: np.ndarray) -> None:
        """Partitions get equal shares of `degrees[nodes]`."""
        self.context, self.footprint, self.devices = context, context.footprint, context.devices
        self.degrees, self.team = degrees, context.team
        partitions = self.footprint.choices.partitions
        self.assignment = Assignment(degrees, partitions if self.footprint.partitioned else 1)
        self.buffers: list[DeviceBuffers[Array]] = [
            map_leaves(device.allocate, self.footprint.device_buffers()) for device in self.devices
        ]
        self._shares, self.courier = None, None
        if mailboxes := self.buffers[0].mailboxes:
            self._shares = Shares(self.assignment, self.team)
            self.courier = Courier(self.team, self.devices[0], mailboxes)
        self.arrays: list[DeviceArrays] = []
        self._fixed: FixedColumns = {}
        self._on_host = {table.name: self._host_arrays(table) for table in self.footprint.tables}
        self._tables = {table.name: self._host_table(table) for table in self.footprint.tables}
        self._background = ThreadPoolExecutor(1)
        self._pinning: Future[None] | None = None
        self._swaps = partitions > 1 or len(self.devices) > 1
        if self._swaps:
            self._begin_pinning()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._background.shutdown()

    @property
    def tables(self) -> dict[str, HostTable]:
        """Pinning them takes a while, so it runs beside the set-up or, if resident, training."""
        self._begin_pinning().result()
        return self._tables

    def _begin_pinning(self) -> Future[None]:
        def pin() -> None:
            for arrays in self._on_host.values():
                for array in arrays.values():
                    self.devices[0].pin(array)

        self._pinning = self._pinning or self._background.submit(pin)
        return self._pinning

    def place(self, setup: TrainingSetup) -> None:
        """Add the inputs and the fixed columns, before anything uses the cache."""
        placed = place_inputs(self.context, setup.inputs)
        for device, inputs, own in zip(self.devices, placed, self.buffers, strict=True):
            tables = tuple(table.columns for table in own.globals)
            spilled = tuple(self._spilled(table, device) for table in self.footprint.globals)
            self.arrays.append(DeviceArrays(device, inputs, own.work, tables, spilled))
        fixed = dict(setup.fixed_columns)
        for table in self.footprint.globals:
            for column, array in fixed.pop(table.name, {}).items():
                if table.spilled_rows:
                    self._on_host[table.name][column][...] = array
                for device, replica in self._replicas(table):
                    device.compute.copy(replica[column], array[: table.resident_rows])
        self._fixed = fixed if self.assignment.partitions == 1 else self._pinned(fixed)

    def _spilled(self, table: TableSpec, device: Device) -> Columns[Array, Any] | None:
        if not table.spilled_rows:
            return None
        self._begin_pinning().result()
        arrays, first = self._on_host[table.name], table.resident_rows
        return map_leaves(lambda column: device.view(arrays[column][first:]), table.columns)

    def _pinned(self, tables: FixedColumns) -> FixedColumns:
        """Tables may share an array."""
        arrays = {id(array): array for columns in tables.values() for array in columns.values()}
        copies = {
            identity: pinned_copy(self.devices[0], array) for identity, array in arrays.items()
        }
        return {
            table: {column: copies[id(array)] for column, array in columns.items()}
            for table, columns in tables.items()
        }

    @cached_property
    def cache(self) -> Cache:
        partitioned, tables = (
            self.footprint.partitioned,
            self.tables if self._swaps else self._tables,
        )
        slots = [
            [Slot(device, _by_column(partitioned[0], arrays), arrays) for arrays in own.slots]
            for device, own in zip(self.devices, self.buffers, strict=True)
        ]
        host = {
            table.name: {**tables[table.name].columns, **self._fixed.get(table.name, {})}
            for table in partitioned
        }
        if self._shares and self.courier:
            return TeamCache(slots[0], host, self.assignment.groups(), self._shares, self.courier)
        return PartitionCache(slots, host, self.assignment)

    def _host_arrays(self, table: TableSpec) -> dict[Column, np.ndarray]:
        if not self.footprint.tables_stay_in_place:
            rows, zeros = self.footprint.host_rows(table), self.devices[0].host_zeros
            return {column: zeros(column.buffer(table.name, rows)) for column in table.on_host}
        if table.placement is Placement.GLOBAL:
            return next(self._replicas(table))[1]
        # The cache hands out empty slots in order, and is asked for the tables in order.
        return _by_column(table, self.buffers[0].slots[self.footprint.partitioned.index(table)])

    def _host_table(self, table: TableSpec) -> HostTable:
        arrays = self._on_host[table.name]
        columns = {column: arrays[column] for column in table.trained}
        if self._shares and table.placement is not Placement.GLOBAL:
            return self._shares.table(arrays[table.columns.values], table.dim, columns)
        row_of_node = None if table.placement is Placement.GLOBAL else self.assignment.row_of_node
        return HostTable(arrays[table.columns.values], table.rows, table.dim, row_of_node, columns)

    def keys(self, block: Block) -> list[Key]:
        if not (tables := self.footprint.partitioned):
            return []
        return [Key(tables[0].name, block.head), Key(tables[-1].name, block.tail)]

    def initialize(self, seed: int, improve: Callable[[Tables], None] | None) -> None:
        """Give every table its starting values. The optimizer's state starts at zero."""
        for number, table in enumerate(self.footprint.tables):
            if table.placement is Placement.GLOBAL:
                self._initialize_global(table, random_key(seed, number, 0))
                continue
            for partition in range(self.assignment.partitions):
                write = partial(_initialize_slot, table, random_key(seed, number, partition))
                self.cache.fill(Key(table.name, partition), write)
        self._begin_pinning()
        if improve:
            self.download()
            if whole := self._gather():
                improve(whole)
            self._scatter(whole)
            self.upload()

    def measure(self, scores: Callable[[Tables], np.ndarray]) -> np.ndarray:
        """The `scores` of the host's whole tables, which the leader works out for all workers."""
        whole = self._gather()
        found = scores(whole).astype(np.float64).tobytes() if whole else b""
        return np.frombuffer(self.team.broadcast(found))

    def finish(self) -> None:
        """Make `tables` the result of the run. Raises HandedOver on all workers but the leader."""
        self._tables = self._gather()
        if not self.team.leads:
            raise HandedOver

    def _gather(self) -> dict[str, HostTable]:
        """The host's tables with all their values. Only the leader gets any."""
        tables = dict(self.tables)
        for table in self.footprint.partitioned:
            if self._shares and (
                it := self._shares.gather(tables[table.name], self.context.scratch)
            ):
                tables[table.name] = it
        return tables if self.team.leads else {}

    def _scatter(self, whole: Tables) -> None:
        if self._shares is None:
            return
        for name, table in self.tables.items():
            if table.share is not None:
                self._shares.scatter(whole.get(name), table)
            else:
                content = self.team.broadcast(table.values.tobytes() if whole else b"")
                table.values.ravel()[:] = np.frombuffer(content, table.values.dtype)

    def _initialize_global(self, table: TableSpec, key: int) -> None:
        values = table.columns.values
        if table.spilled_rows:  # the host draws the same numbers as any device
            drawn = self.tables[table.name].values
            CpuDevice(0).randomize(drawn, table.dim, table.init_scale, key)
        for device, replica in self._replicas(table):
            if table.spilled_rows:
                device.compute.copy(replica[values], drawn[: table.resident_rows])
            else:
                _initialize(table, device, replica, key)

    def _replicas(self, table: TableSpec) -> Iterator[tuple[Device, dict[Column, Array]]]:
        index = self.footprint.globals.index(table)
        for device, own in zip(self.devices, self.buffers, strict=True):
            yield device, _by_column(table, own.globals[index].columns)

    def upload(self) -> None:
        """Start from what the host's tables hold. Partitions follow when they are needed."""
        tables = self.tables
        self.cache.empty()
        for table in self.footprint.globals:
            for device, replica in self._replicas(table):
                for column, array in tables[table.name].columns.items():
                    device.compute.copy(replica[column], array[: table.resident_rows])

    def download(self) -> None:
        """Finish all queued work, and bring the host's tables up to date."""
        tables = self.tables
        for table in self.footprint.globals:
            device, replica = next(self._replicas(table))
            for column, array in tables[table.name].columns.items():
                device.compute.copy(array[: table.resident_rows], replica[column])
        self.cache.flush()
        for device in self.devices:
            device.compute.mark().synchronize()


def _by_column(table: TableSpec, arrays: Columns[Array, Any]) -> dict[Column, Array]:
    return dict(zip(leaves(table.columns), leaves(arrays), strict=True))


def _initialize_slot(table: TableSpec, key: int, slot: Slot) -> None:
    _initialize(table, slot.device, slot.arrays, key)


def _initialize(table: TableSpec, device: Device, arrays: Mapping[Column, Array], key: int) -> None:
    values, *state = table.trained
    device.randomize(arrays[values], table.dim, table.init_scale, key)
    for column in state:
        device.clear(arrays[column])
