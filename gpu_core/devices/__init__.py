"""The hardware: CUDA through CuPy, and the CPU through Numba."""

from gpu_core.devices.device import Device
from gpu_core.spec.errors import DeviceUnavailableError


def open_device(name: str, limit: int) -> Device:
    """`name` is `cpu` or `cuda:N`. The device refuses to allocate more than `limit` bytes.

    `cuda:N@I` is this process's card number I, called `cuda:N` in descriptions and errors. That is
    for a process that is shown only some of a machine's cards.
    """
    name, _, index = name.partition("@")
    if name == "cpu":
        from gpu_core.devices.cpu.device import CpuDevice

        return CpuDevice(limit)
    try:
        from gpu_core.devices.cuda.device import CudaDevice
    except ImportError as error:
        raise DeviceUnavailableError(
            f"{name} needs CuPy, which did not load ({error}). "
            "Install graphkiln with the extra `cuda12` or `cuda13`, or use the device `cpu`."
        ) from error
    return CudaDevice(int(index or name.removeprefix("cuda:")), limit, name)
