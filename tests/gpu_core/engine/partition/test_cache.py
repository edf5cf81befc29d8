import numpy as np
import pytest

from gpu_core.engine.partition.assignment import Assignment
from gpu_core.engine.partition.cache import Key, PartitionCache, Slot
from gpu_core.planning.buffers import Column
from tests.gpu_core.engine.partition.lazy import LazyDevice, Machine

VALUES, OWN = Column("values"), Column("own", trained=False)


def make_cache(rng, partitions, devices, tables):
    assignment, machine = Assignment(np.ones(5 * partitions, int), partitions), Machine(rng)
    rows = assignment.partition_rows
    slots = [
        [Slot(device, {VALUES: np.full(rows, np.nan), OWN: np.zeros(rows)}, None) for _ in range(3)]
        for device in (LazyDevice(machine) for _ in range(devices))
    ]
    own = np.arange(1.0, assignment.rows + 1)
    host = {table: {VALUES: np.zeros(assignment.rows), OWN: own} for table in tables}
    return PartitionCache(slots, host, assignment), host, assignment


@pytest.mark.parametrize("seed", range(60))
def test_no_update_is_lost(seed):
    rng = np.random.default_rng(seed)
    partitions, devices = rng.integers(1, 8), rng.integers(1, 4)
    tables = ["entity"] if seed % 2 else ["vertex", "context"]
    cache, host, assignment = make_cache(rng, partitions, devices, tables)
    visits = {table: np.zeros(assignment.rows) for table in tables}

    def random_keys():
        return [Key(table, int(rng.integers(partitions))) for table in (tables[0], tables[-1])]

    for turn in range(80):
        busy, held = [], []
        for device in range(devices):
            if not set(keys := random_keys()) & set(busy):
                busy += keys
                held += cache.acquire(device, keys)
        for key, slot in zip(busy, held, strict=True):
            slot.device.add(slot.arrays[VALUES], slot.arrays[OWN], out=slot.arrays[VALUES])
            visits[key.table].reshape(-1, assignment.strip_rows)[cache.groups[key.partition]] += 1
        cache.release(held)
        if rng.random() < 0.6:
            cache.prefetch(rng.integers(devices), random_keys(), busy)
        if rng.random() < 0.1:
            cache.regroup(assignment.groups(rng))
        if rng.random() < 0.05 or turn == 79:
            cache.flush()
            for table, columns in host.items():
                np.testing.assert_array_equal(columns[VALUES], visits[table] * columns[OWN])


def test_hits_swap_hits_and_prefetched_partitions_are_not_loaded_again():
    cache, _, _ = make_cache(np.random.default_rng(0), 4, 1, ["entity"])
    a, b, c = (Key("entity", partition) for partition in range(3))
    first = cache.acquire(0, [a, b])
    assert cache.acquire(0, [b, a]) == first[::-1]
    assert cache.loads == 2
    cache.prefetch(0, [a, c], busy=[a, b])
    assert cache.loads == 3
    assert cache.acquire(0, [a, c])[0] is first[0]
    assert cache.loads == 3


def test_only_changed_slots_are_written_back():
    cache, host, _ = make_cache(np.random.default_rng(0), 2, 1, ["entity"])
    slots = cache.acquire(0, [Key("entity", 0), Key("entity", 1)])
    for slot, changed in zip(slots, (False, True), strict=True):
        slot.device.copyto(slot.arrays[VALUES], 1)
        cache.release([slot], changed)
    cache.flush()
    assert host["entity"][VALUES].tolist() == [0] * 5 + [1] * 5
