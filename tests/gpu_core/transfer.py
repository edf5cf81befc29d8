"""Moving test data to and from either back end."""

import numpy as np

from gpu_core.memory import Buffer


def upload(device, array):
    array = np.ascontiguousarray(array)
    resident = device.allocate(Buffer("test", array.shape, array.dtype.name))
    device.compute.copy(resident, array)
    return resident


def download(device, resident):
    array = np.empty(resident.shape, resident.dtype)
    device.compute.copy(array, resident)
    device.compute.mark().synchronize()
    return array
