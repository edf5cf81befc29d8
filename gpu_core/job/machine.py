"""The memory and devices that a machine offers. Workers that share some name the same pools."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, ByteSize, Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from gpu_core.data.readers.containers import DEFAULT_MEMORY, host_bytes_to_read
from gpu_core.data.readers.options import ReadLimits
from gpu_core.planning.plan import OVERHEAD_BYTES, PROCESS_HOST_BYTES, Plan
from gpu_core.spec.spec import DeviceKind

Demand = Counter[str]
"""An amount from each of several pools."""

Limits = Mapping[str, int]

CARD_MARGIN_BYTES = 256 * 2**20  # the driver rounds allocations up
PARSE = "parse"
"""The purpose of a process that reads uploads. That of any other lists its physical devices."""


class MachineSettings(BaseSettings):
    """What jobs may use of a machine. Each field is the variable GRAPHKILN_<FIELD>."""

    model_config = SettingsConfigDict(
        env_prefix="GRAPHKILN_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        frozen=True,
    )

    devices: Literal["auto", "cuda", "cpu"] = "auto"
    logical_devices: int = Field(1, ge=1, le=64)
    memory_capacity: ByteSize | None = Field(None, gt=0)
    host_memory_capacity: ByteSize | None = Field(None, gt=0)
    parse_memory: ByteSize = Field(ByteSize(DEFAULT_MEMORY), ge=2**30)
    read_limits: ReadLimits = ReadLimits()
    scratch_dir: str | None = None


class Pool(BaseModel, frozen=True):
    label: str
    capacity: int
    unit: Literal["bytes", "slots"] = "bytes"


class OfferedDevice(BaseModel, frozen=True):
    name: str
    """Unique within its worker, such as `cuda:0`, or `cuda:0/1` for a logical device."""

    kind: DeviceKind
    description: str
    pool: str
    within: tuple[str, ...]
    """The pools of the physical memory that `pool` is a part of."""

    slots: str

    @property
    def physical_name(self) -> str:
        return self.name.partition("/")[0]


class Machine(BaseModel, frozen=True):
    pools: dict[str, Pool]
    devices: tuple[OfferedDevice, ...]
    host_pools: tuple[str, ...]
    """The host's memory, and the part of it that this worker's container may use."""

    parse_slots: str
    cuda_problem: str | None = None
    """Why no CUDA device is offered."""

    cluster_address: str | None = None
    """Where the worker may listen during a job on several workers. Without it, it joins none."""

    @property
    def capacities(self) -> Limits:
        return {name: pool.capacity for name, pool in self.pools.items()}

    def devices_of(self, kind: DeviceKind) -> list[OfferedDevice]:
        return [device for device in self.devices if device.kind == kind]

    def host_limit(self, limits: Limits) -> int:
        return min(limits[pool] for pool in self.host_pools)

    def host_share(self, demand: Demand) -> int:
        return demand[self.host_pools[0]]

    def job_demand(self, plan: Plan, devices: Sequence[OfferedDevice]) -> Demand:
        memory = self._memory(plan.host_bytes, plan.device_bytes + plan.overhead_bytes, devices)
        return memory + Demand(device.slots for device in devices)

    def parse_demand(self, size: int) -> Demand:
        return self._memory(size) + Demand([self.parse_slots])

    def standby_demand(self, purpose: str) -> Demand:
        """No more than any work that takes the process over."""
        if purpose == PARSE:
            return self._memory(host_bytes_to_read(0))
        device = next(device for device in self.devices if device.physical_name == purpose)
        return self._memory(PROCESS_HOST_BYTES[device.kind], OVERHEAD_BYTES[device.kind], [device])

    def _memory(
        self, on_host: int, on_device: int = 0, devices: Sequence[OfferedDevice] = ()
    ) -> Demand:
        demand = Demand(dict.fromkeys(self.host_pools, on_host))
        for device in devices:
            demand.update(dict.fromkeys((device.pool, *device.within), on_device))
        return demand


def exceeded(demand: Demand, limits: Limits) -> str | None:
    """A pool that cannot give what is asked of it."""
    return next((pool for pool, amount in demand.items() if amount > limits[pool]), None)
