"""The memory plan of a job, as it is stored and shown."""

from pydantic import BaseModel, ConfigDict

from gpu_core.spec.spec import DeviceKind

MIB = 2**20
OVERHEAD_BYTES: dict[DeviceKind, int] = {"cuda": 768 * MIB, "cpu": 256 * MIB}
PROCESS_HOST_BYTES: dict[DeviceKind, int] = {"cuda": 1024 * MIB, "cpu": 256 * MIB}


class Plan(BaseModel):
    """What a job needs. Figures for a device hold for each of the job's devices."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    partitions: int
    device_bytes: int
    """The sum of `buffers`."""

    overhead_bytes: int
    """The fixed cost of a process on the device, such as its CUDA context."""

    host_bytes: int
    buffers: dict[str, int]
    host_buffers: list[str] = []
    """Arrays of the graph that do not fit in the limit, and are read from the host."""

    limit_bytes: int | None = None
    """The limit that the plan was made for. Work buffers shrink with it."""

    fits: bool
    """When false, this is the smallest plan there is, which may be far from practical."""
