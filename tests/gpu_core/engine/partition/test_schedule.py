from itertools import pairwise

import numpy as np
import pytest

from gpu_core.engine.partition.schedule import first_schedule, schedule


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("devices", range(1, 6))
@pytest.mark.parametrize("density", [1, 0.4, 0])
@pytest.mark.parametrize("order", [schedule, first_schedule])
def test_each_block_once_and_no_partition_on_two_devices(order, devices, shared, density):
    for partitions in range(1, 18):
        wanted = np.random.default_rng(partitions).random((partitions, partitions)) < density
        rounds = order(wanted, devices, shared)
        blocks = [block for round_ in rounds for block in round_ if block]
        assert sorted(blocks) == [tuple(block) for block in np.argwhere(wanted)]
        for round_ in rounds:
            assert len(round_) == devices
            assert any(round_)
            held = [{head, tail if shared else ~tail} for head, tail in filter(None, round_)]
            assert sum(map(len, held)) == len(set().union(*held))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("partitions", [2, 3, 8, 17])
def test_one_device_swaps_one_partition_at_a_time(partitions, shared):
    rounds = schedule(np.ones((partitions, partitions)), 1, shared)
    held = [{head, tail if shared else ~tail} for ((head, tail),) in rounds]
    swaps = [len(after - before) for before, after in pairwise(held)]
    assert max(swaps) == 1
    if shared:  # a block and its transpose need no swap between them
        assert sum(swaps) <= partitions * (partitions + 1) // 2


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("partitions", "devices"), [(4, 2), (7, 3), (16, 4)])
def test_devices_are_mostly_busy(partitions, devices, shared):
    rounds = schedule(np.ones((partitions, partitions)), devices, shared)
    assert partitions**2 / (len(rounds) * devices) >= 0.75


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("partitions", "devices"), [(2, 2), (4, 2), (8, 4), (7, 3), (32, 16)])
def test_the_first_sweep_grows_from_one_block(partitions, devices, shared):
    blocks, trained = np.ones((partitions, partitions)), set()
    for number, round_ in enumerate(rounds := first_schedule(blocks, devices, shared)):
        held = [{head, tail if shared else ~tail} for head, tail in filter(None, round_)]
        assert all(each & trained for each in held) if number else len(held) == 1
        trained.update(*held)
    assert len(rounds) < 2 * len(schedule(blocks, devices, shared))
