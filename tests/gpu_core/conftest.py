from contextlib import closing

import pytest

from gpu_core.devices import open_device
from gpu_core.spec.errors import DeviceUnavailableError


@pytest.fixture(scope="session", params=["cpu", "cuda:0"])
def device_name(request):
    """Runs a test on both back ends."""
    try:
        open_device(request.param, 1).close()
    except DeviceUnavailableError:
        pytest.skip("needs an NVIDIA GPU and the extra cuda12 or cuda13")
    return request.param


@pytest.fixture
def device(device_name):
    with closing(open_device(device_name, 2**28)) as device, device.active():
        yield device
