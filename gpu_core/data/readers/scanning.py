"""Passes over the bytes of text.

Long text goes through kernels. Short text does not repay loading Numba, which takes half a second,
and a client looks at no more than a file's first lines.
"""

from types import ModuleType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LONG_BYTES = 2**18


def count_byte(data: bytes, byte: bytes) -> int:
    if len(data) < LONG_BYTES:
        return data.count(byte)
    return _kernels().count(np.frombuffer(data, np.uint8), ord(byte))


def distinct_bytes(data: bytes) -> bytes:
    text, is_present = np.frombuffer(data, np.uint8), np.zeros(256, bool)
    if len(data) < LONG_BYTES:
        is_present[text] = True
    else:
        _kernels().mark(text, is_present)
    return bytes(np.flatnonzero(is_present).tolist())


def split_at(strings: pa.Array, separator: str) -> pa.ListArray:
    """As Arrow's `split_pattern`, but several times as fast for a separator of one byte."""
    if strings.nbytes < LONG_BYTES or len(separator.encode()) > 1:
        return pc.split_pattern(strings.cast(pa.string()), separator)
    starts, offsets, text = _kernels().split(_kernels().Strings.of(strings), ord(separator))
    parts = pa.StringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, text)))
    lists = [None, pa.py_buffer(starts)]
    return pa.ListArray.from_buffers(pa.list_(pa.string()), len(strings), lists, children=[parts])


def _kernels() -> ModuleType:
    from gpu_core.data.readers import byte_kernels

    return byte_kernels
