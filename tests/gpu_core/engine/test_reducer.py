from contextlib import closing

import numpy as np
import pytest

from gpu_core.devices import open_device
from gpu_core.engine.reducer import Reducer
from gpu_core.planning.buffers import Columns, map_leaves
from gpu_core.planning.footprint import GlobalBuffers, PlanChoices, exchange_buffers
from tests.gpu_core.engine.partition.lazy import LazyDevice, Machine
from tests.gpu_core.transfer import upload


def replica(values, exchange):
    return GlobalBuffers(Columns(values, None, None, None, None, ()), exchange)


def open_replicas(stack, device_name, start, count, compress):
    devices = [stack.enter_context(closing(open_device(device_name, 2**20))) for _ in range(count)]
    declared = exchange_buffers("table", start.size, PlanChoices("cpu", 1, count, None, compress))
    buffers = [
        replica(upload(device, start), map_leaves(device.allocate, declared)) for device in devices
    ]
    replicas = [(device, own.columns.values) for device, own in zip(devices, buffers, strict=True)]
    return Reducer(devices, buffers), replicas


def apply(replicas, changes):
    for (device, values), change in zip(replicas, changes, strict=True):
        device.compute.copy(values, device.read(values) + change)


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("shape", [(1, 2), (7, 11)])
def test_equals_a_plain_sum_on_uneven_stripes(stack, device_name, count, shape):
    rng = np.random.default_rng(count)
    start = rng.normal(size=shape).astype(np.float32)
    reducer, replicas = open_replicas(stack, device_name, start, count, compress=False)
    changes = rng.normal(size=(3, count, *shape)).astype(np.float32)
    for step in changes:
        apply(replicas, step)
        reducer.exchange()
    for device, values in replicas:
        expected = start + changes.sum(axis=(0, 1), dtype=float)
        np.testing.assert_allclose(device.read(values), expected, atol=1e-5)


def test_compression_carries_its_rounding_error_forward(stack, device_name):
    start = np.zeros((5, 2), np.float32)
    reducer, replicas = open_replicas(stack, device_name, start, 3, compress=True)
    # The same change is rounded the same way each time, so dropped errors would add up.
    change = np.random.default_rng(0).uniform(1, 2, (3, 5, 2)).astype(np.float32) / 1024
    for _ in range(100):
        apply(replicas, change)
        reducer.exchange()
    dropped = abs(100 * (change.astype(np.float16) - change).sum(axis=0)).max()
    for device, values in replicas:
        assert abs(device.read(values) - 100 * change.sum(axis=0)).max() < dropped / 10


@pytest.mark.parametrize("seed", range(10))
def test_devices_may_run_at_any_pace(seed):
    machine, count = Machine(np.random.default_rng(seed)), 2 + seed % 4
    devices = [LazyDevice(machine) for _ in range(count)]
    declared = exchange_buffers("table", 13, PlanChoices("cpu", devices=count))
    buffers = [
        replica(np.zeros(13), map_leaves(lambda buffer: np.zeros(buffer.shape), declared))
        for _ in devices
    ]
    reducer = Reducer(devices, buffers)
    for _ in range(4):
        for device, own in zip(devices, buffers, strict=True):
            device.add(own.columns.values, np.arange(13), out=own.columns.values)
        reducer.exchange()
    for device, own in zip(devices, buffers, strict=True):
        device.compute.mark().synchronize()
        np.testing.assert_array_equal(own.columns.values, 4 * count * np.arange(13))
