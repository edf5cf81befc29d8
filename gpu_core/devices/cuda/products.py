"""Batched matrix products. CuPy offers none with 16-bit operands and float32 results."""

import ctypes
from ctypes import byref, c_double, c_float, c_int, c_longlong, c_void_p
from functools import cache
from typing import Any

import cupy as cp
from cupy.cuda import cublas, runtime

from gpu_core.devices.cuda.launch import capability
from gpu_core.devices.device import Array

_FLOAT32, _FLOAT64, _FLOAT16, _BFLOAT16 = 0, 1, 2, 14  # cudaDataType
_BY_ITEM_SIZE = {
    4: (_FLOAT32, cublas.CUBLAS_COMPUTE_32F, (c_float(0), c_float(1))),
    8: (_FLOAT64, cublas.CUBLAS_COMPUTE_64F, (c_double(0), c_double(1))),
}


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
    shape: tuple[int, ...],
    transposed: tuple[bool, bool],
    add: bool = False,
) -> None:
    """`shape` is (chunks, rows, inner, columns). All chunks are packed and row-major.

    The operands are of 16 bits, or of the result's type. With `add`, the result keeps what it held.
    """
    chunks, rows, inner, columns = shape
    narrow = _BFLOAT16 if capability() >= 80 else _FLOAT16
    wide, arithmetic, factors = _BY_ITEM_SIZE[result.itemsize]
    operand = narrow if left.itemsize == 2 else wide
    handle, library = cp.cuda.device.get_cublas_handle(), _library()
    status = library.cublasSetStream_v2(handle, cp.cuda.get_current_stream().ptr)
    # cuBLAS is column-major, so it is asked for the transposed product.
    status = status or library.cublasGemmStridedBatchedEx(
        handle,
        *(int(transposed[1]), int(transposed[0]), columns, rows, inner),
        byref(factors[1]),
        *(right.data.ptr, operand, inner if transposed[1] else columns, inner * columns),
        *(left.data.ptr, operand, rows if transposed[0] else inner, rows * inner),
        byref(factors[add]),
        *(result.data.ptr, wide, columns, rows * columns),
        chunks,
        arithmetic,
        cublas.CUBLAS_GEMM_DEFAULT,
    )
    if status:
        raise cublas.CUBLASError(status)
