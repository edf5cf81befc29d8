"""Importing this loads what every attempt on the CPU would otherwise load for itself."""

import pyarrow as pa
import scipy.sparse  # noqa: F401
from numba.core.registry import cpu_target

import gpu_core.devices.cpu.device  # noqa: F401
from worker.attempt import parse, train  # noqa: F401

pa.array([])  # Arrow's first array imports pandas, where that is installed
cpu_target.target_context.refresh()  # which Numba does before it loads its first kernel
