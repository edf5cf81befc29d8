import numpy as np
import pytest

from gpu_core.planning.buffers import Buffer
from gpu_core.spec.errors import DeviceUnavailableError, OutOfMemoryError
from tests.gpu_core.graphs import communities, embed
from tests.gpu_core.transfer import upload


def splitmix(key, index):
    def mix(bits):
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return bits ^ bits >> 31

    gamma = 0x9E3779B97F4A7C15
    return mix((mix((key + index * gamma) % 2**64) + gamma) % 2**64)


@pytest.mark.parametrize(("rows", "dim", "width"), [(1, 2, 8), (37, 13, 16), (5, 128, 128)])
def test_starting_values_match_the_reference(device, rows, dim, width):
    values = upload(device, np.full((rows, width), np.nan, np.float32))
    device.randomize(values, dim, 0.25, 2**61 + 5)
    uniform = [(splitmix(2**61 + 5, index) >> 40) / 2**24 for index in range(rows * width)]
    expected = (2 * np.reshape(uniform, (rows, width)) - 1) * 0.25
    expected[:, dim:] = 0
    np.testing.assert_allclose(device.read(values), expected, atol=1e-7)


def test_allocations_are_counted_and_bounded(device):
    kept = device.allocate(Buffer("small", (1000,)))
    assert device.peak_bytes == 4096
    assert not device.read(kept).any()
    with pytest.raises(OutOfMemoryError):
        device.allocate(Buffer("large", (2**26,)))


def test_a_job_runs_where_nothing_can_be_pinned(tmp_path, device_name, monkeypatch):
    if device_name == "cpu":
        pytest.skip("a CPU pins nothing")
    fields = {"dim": 16, "epochs": 100, "deterministic": True, "resources": {"partitions": 3}}
    pinned = embed(tmp_path, device_name, communities(), **fields)[2]
    # The driver really refuses these flags.
    monkeypatch.setattr("gpu_core.devices.cuda.device._PORTABLE_AND_MAPPED", 2**20)
    np.testing.assert_array_equal(embed(tmp_path, device_name, communities(), **fields)[2], pinned)
    with pytest.raises(DeviceUnavailableError, match="will not pin"):
        embed(
            tmp_path,
            device_name,
            communities(degree=60),
            dim=16,
            resources={"memory_limit": 50_000},
        )
