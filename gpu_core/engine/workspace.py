"""A footprint, allocated: the tables on the host and the buffers on each device."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor, Future

import numpy as np

from gpu_core.devices.device import Arrays, Device
from gpu_core.engine.partition.assignment import Assignment
from gpu_core.engine.partition.cache import Key, PartitionCache, Slot
from gpu_core.engine.partition.schedule import Block
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.planning.footprint import Buffer, Footprint, Placement, Table
from gpu_core.tasks.base import Course, random_key


class Workspace:
    cache: PartitionCache

    def __init__(
        self,
        footprint: Footprint,
        devices: Sequence[Device],
        assignment: Assignment,
        background: Executor,
    ) -> None:
        self.footprint, self.devices, self.assignment = footprint, devices, assignment
        self.buffers: list[Arrays] = [
            {buffer.name: device.allocate(buffer) for buffer in footprint.device_buffers()}
            for device in devices
        ]
        self._tables = {table.name: self._host_table(table) for table in footprint.tables}
        self._background = background
        self._pinning: Future[None] | None = None
        self._swaps = assignment.partitions > 1 or len(devices) > 1
        if self._swaps:
            self._begin_pinning()

    @property
    def tables(self) -> dict[str, HostTable]:
        """Pinning them takes a while, so it runs beside preparing or, if resident, training."""
        self._begin_pinning().result()
        return self._tables

    def _begin_pinning(self) -> Future[None]:
        def pin() -> None:
            for table in self._tables.values():
                for array in table.columns.values():
                    self.devices[0].pin(array)

        self._pinning = self._pinning or self._background.submit(pin)
        return self._pinning

    def furnish(self, course: Course, on_host: Collection[str]) -> None:
        """Add what the task has prepared. Inputs named in `on_host` stay in pinned host memory."""
        for buffer in self.footprint.inputs:
            self._place_input(buffer, course.inputs[buffer.name], buffer.name in on_host)
        columns = self.footprint.partitioned[0].columns
        slots = [
            [
                Slot(device, {column.name: own[f"slot{slot}.{column.name}"] for column in columns})
                for slot in range(self.footprint.slot_count)
            ]
            for device, own in zip(self.devices, self.buffers, strict=True)
        ]
        fixed = dict(course.fixed_columns)
        for table in self.footprint.globals:
            for name, array in fixed.pop(table.name, {}).items():
                for device, own in zip(self.devices, self.buffers, strict=True):
                    device.compute.copy(own[f"{table.name}.{name}"], array)
        tables = self.tables if self._swaps else self._tables
        host = {name: {**tables[name].columns, **own} for name, own in self._pinned(fixed).items()}
        trained = [column.name for column in columns if column.trained]
        self.cache = PartitionCache(slots, host, trained, self.assignment)

    def _place_input(self, buffer: Buffer, contents: np.ndarray, on_host: bool) -> None:
        # The declared length is an upper bound: self-loops and held-out edges shorten it.
        if on_host:
            contents = self._pin(contents)
        for device, own in zip(self.devices, self.buffers, strict=True):
            if on_host:
                own[buffer.name] = device.view(contents)
            else:
                own[buffer.name] = device.allocate(buffer)[: len(contents)]
                device.compute.copy(own[buffer.name], contents)

    def _pin(self, array: np.ndarray) -> np.ndarray:
        pinned = self.devices[0].host_zeros(Buffer("pinned", array.shape, array.dtype.name))
        self.devices[0].pin(pinned)
        pinned[...] = array
        return pinned

    def _pinned(
        self, tables: Mapping[str, Mapping[str, np.ndarray]]
    ) -> Mapping[str, Mapping[str, np.ndarray]]:
        if self.assignment.partitions == 1:
            return tables  # copied only once
        arrays = {id(array): array for columns in tables.values() for array in columns.values()}
        copies = {identity: self._pin(array) for identity, array in arrays.items()}
        return {
            table: {name: copies[id(array)] for name, array in columns.items()}
            for table, columns in tables.items()
        }

    def _host_table(self, table: Table) -> HostTable:
        is_global = table.placement is Placement.GLOBAL
        trained = [column for column in table.columns if column.trained]
        if self.footprint.tables_stay_in_place:
            # The cache hands out empty slots in order, and is asked for the tables in order.
            owner = table.name if is_global else f"slot{self.footprint.partitioned.index(table)}"
            columns = {c.name: self.buffers[0][f"{owner}.{c.name}"] for c in trained}
        else:
            rows = self.footprint.host_rows(table)
            columns = {
                c.name: self.devices[0].host_zeros(c.buffer(table.name, rows)) for c in trained
            }
        return HostTable(table, columns, None if is_global else self.assignment.row_of_node)

    def keys(self, block: Block) -> list[Key]:
        tables = self.footprint.partitioned
        return [Key(tables[0].name, block.head), Key(tables[-1].name, block.tail)]

    def initialize(self, seed: int, start: Callable[[Tables], None] | None) -> None:
        """Give every table its starting values. The optimizer's state starts at zero."""
        for number, table in enumerate(self.footprint.tables):
            if table.placement is Placement.GLOBAL:
                for device, columns in self._replicas(table):
                    _initialize(table, device, columns, random_key(seed, number, 0))
                continue
            for partition in range(self.assignment.partitions):
                (slot,) = self.cache.acquire(0, [Key(table.name, partition)], blank=True)
                _initialize(table, slot.device, slot.columns, random_key(seed, number, partition))
                self.cache.release([slot])
        self._begin_pinning()
        if start:
            self.download()
            start(self.tables)
            self.upload()

    def _replicas(self, table: Table) -> list[tuple[Device, Arrays]]:
        names = self._tables[table.name].columns
        return [
            (device, {name: own[f"{table.name}.{name}"] for name in names})
            for device, own in zip(self.devices, self.buffers, strict=True)
        ]

    def upload(self) -> None:
        """Start from what the host's tables hold. Partitions follow when they are needed."""
        tables = self.tables
        self.cache.empty()
        for table in self.footprint.globals:
            for device, columns in self._replicas(table):
                for name, array in tables[table.name].columns.items():
                    device.compute.copy(columns[name], array)

    def download(self) -> None:
        """Finish all queued work, and bring the host's tables up to date."""
        tables = self.tables
        for table in self.footprint.globals:
            device, columns = self._replicas(table)[0]
            for name, array in tables[table.name].columns.items():
                device.compute.copy(array, columns[name])
        self.cache.flush()
        for device in self.devices:
            device.compute.mark().synchronize()


def _initialize(table: Table, device: Device, columns: Arrays, key: int) -> None:
    device.randomize(columns["values"], table.dim, table.init_scale, key)
    for column in table.columns[1:]:
        if column.trained:
            device.clear(columns[column.name])
