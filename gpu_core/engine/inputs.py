"""Putting a footprint's read-only inputs where kernels can read them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.engine.context import TaskContext
from gpu_core.planning.buffers import Buffer
from gpu_core.planning.records import Record, leaves, map_leaves


def place_inputs(context: TaskContext, inputs: Record) -> Sequence[Any]:
    """The same record for each device: copies, or views of the host's memory."""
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
