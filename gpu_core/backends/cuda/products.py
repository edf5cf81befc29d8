"""Batched matrix products of bfloat16 with float32 results, which CuPy's arrays do not offer."""

import cupy as cp
import numpy as np
from cupy.cuda import cublas

from gpu_core.backends.device import Array

_FLOAT32, _BFLOAT16 = 0, 14  # cudaDataType
_ONE, _ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)


def multiply(
    result: Array,
    left: Array,
    right: Array,
    shape: tuple[int, int, int, int],
    transposed: tuple[bool, bool],
) -> None:
    """`shape` is (chunks, rows, inner, columns). All chunks are packed and row-major."""
    chunks, rows, inner, columns = shape
    # cuBLAS is column-major, so it is asked for the transposed product.
    cublas.gemmStridedBatchedEx(
        cp.cuda.device.get_cublas_handle(),
        *(int(transposed[1]), int(transposed[0]), columns, rows, inner),
        _ONE.ctypes.data,
        *(right.data.ptr, _BFLOAT16, inner if transposed[1] else columns, inner * columns),
        *(left.data.ptr, _BFLOAT16, rows if transposed[0] else inner, rows * inner),
        _ZERO.ctypes.data,
        *(result.data.ptr, _FLOAT32, columns, rows * columns),
        chunks,
        cublas.CUBLAS_COMPUTE_32F,
        cublas.CUBLAS_GEMM_DEFAULT,
    )
