"""Creating a card's CUDA context early, so that it overlaps the imports."""

import ctypes
import threading
from contextlib import suppress


def start_context(index: int) -> None:
    threading.Thread(target=_create, args=[index], daemon=True).start()


def _create(index: int) -> None:
    # CuPy then finds this context. If there is none, it meets the same error and reports it.
    with suppress(OSError):
        driver, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
        if driver.cuInit(0) == 0 and driver.cuDeviceGet(ctypes.byref(device), index) == 0:
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
