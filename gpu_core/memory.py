"""The memory plan."""

from pydantic import BaseModel, ConfigDict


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

    fits: bool
    """When false, this is the smallest plan there is."""
