"""Dropout. `queries.cu` drops the same numbers."""

import numpy as np

from gpu_core.devices.cpu import random
from gpu_core.devices.cpu.threads import kernel


@kernel
def dropout_factors(rows: int, width: int, dropout: float, key: int) -> np.ndarray:
    stream, factors = np.empty(1, np.uint64), np.empty(rows * width, np.float32)
    for index in range(len(factors)):
        random.start(stream, ~key, index)
        factors[index] = 0 if random.uniform(stream) < np.float32(dropout) else 1 / (1 - dropout)
    return factors.reshape(rows, width)
