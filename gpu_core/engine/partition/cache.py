"""The partitions that are on the devices, and the copies that bring them and take them away.

Nothing here waits, except `flush`: copies are queued, and marks keep them in order. A partition is
in at most one slot of one device.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpu_core.devices.device import Array, Device, Mark
from gpu_core.engine.partition.assignment import Assignment
from gpu_core.planning.buffers import Column, Columns


class Key(NamedTuple):
    table: str
    partition: int


@dataclass(eq=False)
class Slot:
    device: Device
    arrays: Mapping[Column, Array]
    columns: Columns[Array, Any]
    """`arrays` as the record that a task reads."""

    key: Key | None = None
    dirty: bool = False
    last_wanted: int = 0
    loaded: Mark | None = None
    used: Mark | None = None
    stored: dict[int, Mark] = field(default_factory=dict)
    """When each strip of the previous occupant has left."""


HostColumns = Mapping[str, Mapping[Column, np.ndarray]]
"""Columns on the host, by the name of their table."""

Wanted = Mapping[int, Sequence[Key]]
"""The partitions that each device needs for a round. Devices are numbered across all workers."""


class Cache(Protocol):
    groups: np.ndarray
    """The strips of each partition."""

    def hold(self, wanted: Wanted) -> dict[int, list[Slot]]:
        """For this worker's devices, slots with their partitions, ready for work queued now."""

    def release(self, slots: Sequence[Slot]) -> None:
        """Call once all work on held slots has been queued."""

    def prefetch(self, device: int, keys: Sequence[Key], busy: Collection[Key]) -> None:
        """Start loading what fits without disturbing `busy`, which is held on some device."""

    def fill(self, key: Key, write: Callable[[Slot], None]) -> None:
        """Before training, give a partition the trained columns that `write` puts in a slot."""

    def flush(self) -> None:
        """Bring the host's tables up to date. The partitions stay resident."""

    def regroup(self, groups: np.ndarray) -> None:
        """From now on, partition p consists of the strips `groups[p]`."""

    def empty(self) -> None:
        """Every partition will be loaded from the host again."""


class PartitionCache:
    """The `Cache` of a job on one worker."""

    def __init__(
        self, slots: Sequence[Sequence[Slot]], host: HostColumns, assignment: Assignment
    ) -> None:
        """`slots` are listed by device."""
        self._slots = slots
        self._host = host
        self._strip_rows = assignment.strip_rows
        self.groups = assignment.groups()
        self._holder: dict[Key, Slot] = {}
        self._written: dict[tuple[str, int], Mark] = {}
        self._clock = 0
        self.loads = 0

    def hold(self, wanted: Wanted) -> dict[int, list[Slot]]:
        return {device: self.acquire(device, keys) for device, keys in wanted.items()}

    def fill(self, key: Key, write: Callable[[Slot], None]) -> None:
        (slot,) = self.acquire(0, [key], blank=True)
        write(slot)
        self.release([slot])

    def acquire(self, device: int, keys: Sequence[Key], blank: bool = False) -> list[Slot]:
        """Slots holding `keys`, ready for work queued from now on.

        With `blank` the caller will overwrite the trained columns, so they are not loaded.
        """
        slots = [self._bring(device, key, keys, blank) for key in keys]
        for slot in slots:
            slot.device.compute.wait(slot.loaded)
        return slots

    def release(self, slots: Sequence[Slot], changed: bool = True) -> None:
        for slot in slots:
            slot.used = slot.device.compute.mark()
            slot.dirty |= changed

    def prefetch(self, device: int, keys: Sequence[Key], busy: Collection[Key]) -> None:
        keep = {*busy, *keys}
        for key in keys:
            if key not in busy and any(slot.key not in keep for slot in self._slots[device]):
                self._bring(device, key, keep)

    def flush(self) -> None:
        for slot in self._holder.values():
            self._write_back(slot)
        for mark in self._written.values():
            mark.synchronize()

    def regroup(self, groups: np.ndarray) -> None:
        if not np.array_equal(groups, self.groups):
            self.empty()
            self.groups = groups

    def empty(self) -> None:
        for slot in list(self._holder.values()):
            self._evict(slot)

    def _bring(self, device: int, key: Key, keep: Collection[Key], blank: bool = False) -> Slot:
        slot = self._holder.get(key)
        if slot not in self._slots[device]:
            if slot is not None:
                self._evict(slot)
            spare = (slot for slot in self._slots[device] if slot.key not in keep)
            slot = min(spare, key=lambda slot: (slot.key is not None, slot.last_wanted))
            self._evict(slot)
            self._load(slot, key, blank)
        assert slot is not None
        self._clock += 1
        slot.last_wanted = self._clock
        return slot

    def _strips(self, key: Key) -> Iterator[tuple[int, int, slice, slice]]:
        """Each strip's place in the partition, its number, and its rows in slot and host."""
        rows = self._strip_rows
        for place, strip in enumerate(self.groups[key.partition].tolist()):
            in_slot = slice(place * rows, (place + 1) * rows)
            yield place, strip, in_slot, slice(strip * rows, (strip + 1) * rows)

    def _load(self, slot: Slot, key: Key, blank: bool) -> None:
        queue, host = slot.device.loads, self._host[key.table]
        columns = [column for column in host if not (blank and column.trained)]
        queue.wait(slot.used)
        strips = list(self._strips(key))
        if all(strip == strips[0][1] + place for place, strip, *_ in strips):
            # The fixed columns are small, and each copy has its own delay.
            whole = slice(strips[0][3].start, strips[-1][3].stop)
            for column in [column for column in columns if not column.trained]:
                queue.copy(slot.arrays[column], host[column][whole])
                columns.remove(column)
        for place, strip, in_slot, on_host in strips:
            # Waiting strip by strip lets this load overlap the write-back of the same slot.
            queue.wait(slot.stored.get(place))
            queue.wait(self._written.get((key.table, strip)))
            for column in columns:
                queue.copy(slot.arrays[column][in_slot], host[column][on_host])
        slot.key, slot.loaded = key, queue.mark()
        self._holder[key] = slot
        self.loads += 1

    def _write_back(self, slot: Slot) -> None:
        if not slot.dirty or slot.key is None:
            return
        queue, host = slot.device.stores, self._host[slot.key.table]
        columns = [column for column in host if column.trained]
        queue.wait(slot.used)
        for place, strip, in_slot, on_host in self._strips(slot.key):
            for column in columns:
                queue.copy(host[column][on_host], slot.arrays[column][in_slot])
            slot.stored[place] = self._written[slot.key.table, strip] = queue.mark()
        slot.dirty = False

    def _evict(self, slot: Slot) -> None:
        if slot.key is not None:
            self._write_back(slot)
            del self._holder[slot.key]
            slot.key = None
