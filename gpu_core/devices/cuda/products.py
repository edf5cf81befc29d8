"""Batched matrix products with float32 results. CuPy offers none for 16-bit operands."""

import ctypes
from ctypes import c_int, c_longlong, c_void_p
from functools import cache
from typing import Any

import cupy as cp
import numpy as np
from cupy.cuda import cublas, runtime

from gpu_core.devices.cuda.launch import capability
from gpu_core.devices.device import Array

_FLOAT32, _FLOAT16, _BFLOAT16 = 0, 2, 14  # cudaDataType
_ONE, _ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)


@cache
def _library() -> ctypes.CDLL:
    """The one that CuPy has loaded. CuPy's own wrappers refuse to be recorded in a graph."""
    library = ctypes.CDLL(f"libcublas.so.{runtime.runtimeGetVersion() // 1000}")
    library.cublasSetStream_v2.argtypes = (c_void_p, c_void_p)
    matrix: list[Any] = [c_void_p, c_int, c_int, c_longlong]  # its address, type and two strides
    ints: list[Any] = 5 * [c_int]
    arguments: list[Any] = [c_void_p, *ints, c_void_p, *2 * matrix, c_void_p, *matrix, *ints[:3]]
    library.cublasGemmStridedBatchedEx.argtypes = arguments
    return library


def multiply(
    result: Array,
    left: Array,
    right: Array,
    shape: tuple[int, int, int, int],
    transposed: tuple[bool, bool],
) -> None:
    """`shape` is (chunks, rows, inner, columns). All chunks are packed and row-major."""
    chunks, rows, inner, columns = shape
    narrow = _BFLOAT16 if capability() >= 80 else _FLOAT16
    operand = _FLOAT32 if left.dtype == np.float32 else narrow
    handle, library = cp.cuda.device.get_cublas_handle(), _library()
    status = library.cublasSetStream_v2(handle, cp.cuda.get_current_stream().ptr)
    # cuBLAS is column-major, so it is asked for the transposed product.
    status = status or library.cublasGemmStridedBatchedEx(
        handle,
        *(int(transposed[1]), int(transposed[0]), columns, rows, inner),
        _ONE.ctypes.data,
        *(right.data.ptr, operand, inner if transposed[1] else columns, inner * columns),
        *(left.data.ptr, operand, rows if transposed[0] else inner, rows * inner),
        _ZERO.ctypes.data,
        *(result.data.ptr, _FLOAT32, columns, rows * columns),
        chunks,
        cublas.CUBLAS_COMPUTE_32F,
        cublas.CUBLAS_GEMM_DEFAULT,
    )
    if status:
        raise cublas.CUBLASError(status)
