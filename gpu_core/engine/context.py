"""Where a task runs, who watches it, and putting its read-only inputs where kernels read them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.engine.observer import Observer
from gpu_core.engine.team.team import ALONE, Team
from gpu_core.planning.buffers import Buffer, Record, leaves, map_leaves
from gpu_core.planning.footprint import Footprint


@dataclass(frozen=True)
class TaskContext:
    footprint: Footprint
    devices: Sequence[Device]
    inputs_on_host: bool = False
    """Kernels read the footprint's inputs across the bus."""

    observer: Observer = field(default_factory=Observer)
    checkpoints: Path | None = None
    resume_from: Sequence[Path] = ()
    warn: Callable[[str], None] = lambda _: None
    """Adds to the job's warnings."""

    scratch: Path | None = None
    """The folder for results that are too large to keep in memory. None is the system's."""

    team: Team = ALONE
    aside: Callable[[Callable[[Sequence[Device]], Any]], Any] | None = None
    """Calls a function with the devices opened anew, and then frees all that it allocated.

    That keeps to the plan only before anything is allocated on `devices`.
    """


def place_inputs(context: TaskContext, inputs: Record) -> Sequence[Any]:
    """The inputs for each device: copies, or views of the host's memory."""
    devices = context.devices
    if context.inputs_on_host:
        pinned = map_leaves(lambda array: pinned_copy(devices[0], array), inputs)
        return [map_leaves(device.view, pinned) for device in devices]
    return [_upload(device, context.footprint.inputs, inputs) for device in devices]


def pinned_copy(device: Device, array: np.ndarray) -> np.ndarray:
    pinned = device.host_zeros(Buffer("pinned", array.shape, array.dtype.name))
    device.pin(pinned)
    pinned[...] = array
    return pinned


def _upload(device: Device, buffers: Record, inputs: Record) -> Any:
    contents = leaves(inputs)

    def upload(buffer: Buffer) -> Array:
        # The declared length is an upper bound: self-loops and held-out edges shorten it.
        source = next(contents)
        array = device.allocate(buffer)[: len(source)]
        device.compute.copy(array, source)
        return array

    return map_leaves(upload, buffers)
