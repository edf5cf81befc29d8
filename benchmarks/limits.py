"""What the GPU can do at best, for each kind of work that bounds a kernel."""

from collections.abc import Callable
from pathlib import Path
from statistics import median

import cupy as cp
import numpy as np

from gpu_core.devices.cuda.products import multiply

_BLOCKS, _THREADS, _SIDE = 2**19, 256, 8192


def _seconds(work: Callable[[], object]) -> float:
    """The median of five, after one to warm up."""
    marks = [cp.cuda.Event() for _ in range(6)]
    for mark in marks:
        work()
        mark.record()
    marks[-1].synchronize()
    return median(map(cp.cuda.get_elapsed_time, marks[:-1], marks[1:])) / 1000


def limits(table_rows: int, graph_words: int) -> dict[str, float]:
    """Amounts a second. Random access is measured on arrays of the given sizes."""
    module = cp.RawModule(code=Path(__file__).with_suffix(".cu").read_text())
    table = cp.zeros((table_rows, 128), np.float32)

    def per_thread(name: str, count: int) -> float:
        launch = ((_BLOCKS,), (_THREADS,), (table, np.int64(count)))
        return 4 * _BLOCKS * _THREADS / _seconds(lambda: module.get_function(name)(*launch))

    words, rows = per_thread("read_words", graph_words), per_thread("move_rows", table_rows) / 32
    one, other = table[: 2**21], table[2**21 : 2**22]
    floats = cp.asarray(np.random.default_rng(0).standard_normal((_SIDE, _SIDE), np.float32))
    halves, result = (floats.view(np.uint32) >> 16).astype(np.uint16), cp.empty_like(floats)
    product = (result, halves, halves, (1, _SIDE, _SIDE, _SIDE), (False, True))
    return {
        "random rows": rows,
        "random words": words,
        "bytes": 2 * one.nbytes / _seconds(lambda: one.data.copy_from(other.data, one.nbytes)),
        "bfloat16 operations": 2 * _SIDE**3 / _seconds(lambda: multiply(*product)),
        "float32 operations": 2
        * _SIDE**3
        / _seconds(lambda: cp.matmul(floats, floats, out=result)),
    }
