"""An attempt's cards. Its process sees only those that its purpose lists, in that order."""

import ctypes
import threading
from contextlib import suppress


def as_seen(device: str, purpose: str) -> str:
    """The name to open `device` by: the worker's, and for a card its number in this process."""
    return f"{device}@{purpose.split(',').index(device)}" if device.startswith("cuda:") else device


def start_context() -> None:
    """Create the first card's CUDA context early, so that it overlaps the imports."""
    threading.Thread(target=_create, daemon=True).start()


def _create() -> None:
    # CuPy then finds this context. If there is none, it meets the same error and reports it.
    with suppress(OSError):
        driver, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
        if driver.cuInit(0) == 0 and driver.cuDeviceGet(ctypes.byref(device), 0) == 0:
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
