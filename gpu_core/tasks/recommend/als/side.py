"""The users or the items: their table on the host, and one partition of it on the device."""

from collections.abc import Iterator

from gpu_core.data.background import Background
from gpu_core.devices.device import Array, Device
from gpu_core.engine.tables import HostTable
from gpu_core.planning.buffers import Buffer, Column


class Side:
    def __init__(self, device: Device, slot: Array, count: int, dim: int, in_place: bool) -> None:
        """With `in_place`, the slot is also the host's table."""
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
        """Until it is first asked for it holds zeros, and is pinned beside the work."""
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
