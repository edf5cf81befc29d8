"""An atomic counter by which threads share a kernel's work, in phases, outside of Python.

`counter` is two int32, zero at first: the pieces that have been taken, and those that are done. A
thread only ever waits for pieces that others have taken, so any number of threads may join in.
"""

from typing import Any

import numpy as np
from numba import types

from gpu_core.devices.cpu.simd import intrinsic
from gpu_core.devices.cpu.threads import inlined

_TAKEN, _DONE = 0, 1
_yield_core: Any = types.ExternalFunction("sched_yield", types.int32())


@intrinsic
def _fetch_and_add(_: Any, words: Any, index: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = builder.gep(context.make_array(words)(context, builder, values[0]).data, [values[1]])
        return builder.atomic_rmw("add", word, values[2], "seq_cst")

    return types.int32(words, types.intp, types.int32), generate


@inlined
def take(counter: np.ndarray, pieces_per_phase: int, phases: int) -> tuple[int, int]:
    """A phase and a piece of it, once all earlier phases are done. The phase -1 is the end."""
    phase, piece = divmod(_fetch_and_add(counter, _TAKEN, 1), pieces_per_phase)
    if phase >= phases:
        return -1, 0
    while _fetch_and_add(counter, _DONE, 0) < phase * pieces_per_phase:
        _yield_core()
    return phase, piece


@inlined
def mark_done(counter: np.ndarray) -> None:
    _fetch_and_add(counter, _DONE, 1)
