"""The partitions that are in the slots of all workers, and the swaps between rounds.

A partition goes straight from one worker's slot to the next one's. Only when nobody wants it, or
there is no free slot for it, do its strips return to their homes.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpu_core.devices.device import Array
from gpu_core.engine.partition.cache import HostColumns, Key, Slot, Wanted
from gpu_core.engine.team.courier import Courier
from gpu_core.engine.team.shares import Shares
from gpu_core.planning.buffers import Column


class _Place(NamedTuple):
    worker: int
    slot: int


class _Move(NamedTuple):
    key: Key
    source: _Place | None
    target: _Place | None
    """None stands for the homes of the partition's strips."""


class TeamCache:
    """A `Cache` whose devices are the workers' own, one each."""

    def __init__(
        self,
        slots: Sequence[Slot],
        host: HostColumns,
        groups: np.ndarray,
        shares: Shares,
        courier: Courier,
    ) -> None:
        """`host` has this worker's share of each trained column, and all of each fixed one."""
        self._slots, self._host, self.groups = slots, host, groups
        self._shares, self._courier, self._rank = shares, courier, courier.team.rank
        self._queue = slots[0].device.compute
        self._holder: dict[Key, _Place] = {}  # the one that was wanted longest ago comes first
        self._dirty: set[Key] = set()

    def hold(self, wanted: Wanted) -> dict[int, list[Slot]]:
        needed = {key: worker for worker, keys in wanted.items() for key in keys}
        targets: dict[Key, _Place] = {}
        for key, worker in needed.items():
            if key not in self._holder or self._holder[key].worker != worker:
                targets[key] = self._spare(worker, needed, targets.values())
        if targets:
            self._evict([key for key, place in self._holder.items() if place in targets.values()])
            self._move([_Move(key, self._holder.get(key), place) for key, place in targets.items()])
        for key in needed:
            place = targets.get(key) or self._holder[key]
            self._holder.pop(key, None)
            self._holder[key] = place
        self._dirty.update(needed)
        if self._rank not in wanted:
            return {}
        return {self._rank: [self._slots[self._holder[key].slot] for key in wanted[self._rank]]}

    def release(self, slots: Sequence[Slot]) -> None:
        """All copies are on the queue that trains, so there is nothing to order."""

    def prefetch(self, device: int, keys: Sequence[Key], busy: Collection[Key]) -> None:
        """Workers swap only between rounds."""

    def fill(self, key: Key, write: Callable[[Slot], None]) -> None:
        """Each home makes the whole partition for itself, and keeps its own strips."""
        strips, slot = self.groups[key.partition].tolist(), self._slots[0]
        own = [it for it in enumerate(strips) if self._shares.homes[it[1]] == self._rank]
        if own:
            write(slot)
        for number, strip in own:
            for column in self._trained(key):
                in_slot = self._strip(_Place(self._rank, 0), key, column, number, strip)
                self._queue.copy(self._strip(None, key, column, number, strip), in_slot)

    def flush(self) -> None:
        self._write_back(self._holder)
        self._queue.mark().synchronize()

    def regroup(self, groups: np.ndarray) -> None:
        if not np.array_equal(groups, self.groups):
            self.empty()
            self.groups = groups

    def empty(self) -> None:
        self._evict(list(self._holder))

    def _spare(self, worker: int, needed: Mapping[Key, int], taken: Collection[_Place]) -> _Place:
        """An empty slot, or else one whose partition nobody wants, or else one that is leaving."""
        held = {place: key for key, place in self._holder.items() if place.worker == worker}
        places = (_Place(worker, slot) for slot in range(len(self._slots)))
        empty = [place for place in places if place not in held]
        leaving = [place for place, key in held.items() if needed.get(key) != worker]
        leaving.sort(key=lambda place: held[place] in needed)
        return next(place for place in empty + leaving if place not in taken)

    def _evict(self, keys: Collection[Key]) -> None:
        self._write_back(keys)
        for key in keys:
            del self._holder[key]

    def _write_back(self, keys: Collection[Key]) -> None:
        self._move([_Move(key, self._holder[key], None) for key in keys if key in self._dirty])
        self._dirty.difference_update(keys)

    def _move(self, moves: Iterable[_Move]) -> None:
        rank, workers, rows = self._rank, self._courier.team.size, self._shares.strip_rows
        sizes = np.zeros((workers, workers), np.int64)
        outgoing, incoming = defaultdict(list), defaultdict(list)
        for key, source, target in moves:
            for number, strip in enumerate(self.groups[key.partition].tolist()):
                home = int(self._shares.homes[strip])
                sender, receiver = (end.worker if end else home for end in (source, target))
                for column, array in self._host[key.table].items():
                    piece = key, column, number, strip
                    if not column.trained:
                        if target and receiver == rank:
                            fixed = array[strip * rows : (strip + 1) * rows]
                            self._queue.copy(self._strip(target, *piece), fixed)
                    elif sender != receiver:
                        sizes[sender, receiver] += rows * array[0].nbytes
                        if sender == rank:
                            outgoing[receiver].append(self._strip(source, *piece))
                        elif receiver == rank:
                            incoming[sender].append(self._strip(target, *piece))
                    elif sender == rank:
                        self._queue.copy(self._strip(target, *piece), self._strip(source, *piece))
        self._courier.carry(sizes, outgoing, incoming)

    def _trained(self, key: Key) -> list[Column]:
        return [column for column in self._host[key.table] if column.trained]

    def _strip(
        self, place: _Place | None, key: Key, column: Column, number: int, strip: int
    ) -> Array:
        """A strip that is the `number`th of its partition, in a slot here or in this share."""
        if place is None:
            return self._host[key.table][column][self._shares.rows_of(strip)]
        rows = self._shares.strip_rows
        return self._slots[place.slot].arrays[column][number * rows : (number + 1) * rows]
