"""The shape of an approximate index, and the memory that building one takes."""

import math

from gpu_core.planning.plan import MIB

THREADS = 8
SAMPLED_QUERIES = 4096
ROWS_A_CENTROID = 32
"""The targets that k-means samples for each list."""

_LIBRARY_BYTES = 96 * MIB
_BYTES_A_THREAD = 40 * MIB


def list_count(targets: int) -> int:
    return max(math.isqrt(targets), 1)


def code_width(dim: int) -> int:
    """A code's bytes: the vector, a bias and a list's reach, padded for vector instructions."""
    return -(-(dim + 2) // 16) * 16


def host_bytes_to_index(targets: int, dim: int) -> int:
    """A job's indexes are built one after another, and each then moves to a scratch file."""
    width, lists = code_width(dim), list_count(targets)
    codes = targets * (2 * (width + 8) + 16)  # a list doubles as it grows
    samples = 4 * width * 4 * (ROWS_A_CENTROID * lists + SAMPLED_QUERIES)
    chunks = min((THREADS + 2) * _BYTES_A_THREAD, 16 * targets * (lists + width + 1024))
    return _LIBRARY_BYTES + codes + samples + chunks + 48 * width**2 + 8192 * lists
