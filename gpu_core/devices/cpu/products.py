"""Batched matrix products on the kernels' own threads, and a dot product for use in kernels."""

import importlib
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from gpu_core.devices.cpu.threads import THREADS, in_parallel, inlined

_WORK_PER_THREAD = 2**22
_EXACT_PIECES = 16


_limits: list[Any] = []


def confine_blas() -> None:
    """Give BLAS one thread, until `release_blas`. Its own would spin on the kernels' cores."""
    if not _limits:
        _limits.append(_libraries().limit(limits=1, user_api="blas"))


def release_blas() -> None:
    """Give BLAS its threads back, for whatever else the process does."""
    while _limits:
        _limits.pop().restore_original_limits()


@cache
def _libraries() -> ThreadpoolController:
    importlib.import_module("scipy.linalg")  # which brings the BLAS that Numba's `dot` calls
    return ThreadpoolController()


def multiply(result: np.ndarray, left: np.ndarray, right: np.ndarray, exact: bool = False) -> None:
    """Split along the result's longer side, so that the larger operand is packed only once.

    With `exact` the pieces, and so the rounding, do not depend on the number of threads.
    """
    confine_blas()
    pieces = min(
        _EXACT_PIECES if exact else THREADS, result.size * left.shape[2] // _WORK_PER_THREAD
    )
    rows, columns = result.shape[1:]
    if rows > columns:
        in_parallel(lambda a, b: np.matmul(left[:, a:b], right, out=result[:, a:b]), rows, pieces)
    else:
        in_parallel(
            lambda a, b: np.matmul(left, right[..., a:b], out=result[..., a:b]), columns, pieces
        )


@inlined
def dot(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(one)):
        total += one[i] * other[i]
    return total
