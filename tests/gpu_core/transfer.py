"""Moving test data to and from either back end."""

import numpy as np

from gpu_core.planning.footprint import Buffer


def upload(device, array):
    array = np.ascontiguousarray(array)
    resident = device.allocate(Buffer("test", array.shape, array.dtype.name))
    device.compute.copy(resident, array)
    return resident
