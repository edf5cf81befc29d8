"""Compiling kernels and passing them arguments."""

import struct
from functools import cache
from typing import Any

import cupy as cp
import numpy as np

from gpu_core.devices.cuda.source import OPTIONS, assemble
from gpu_core.devices.device import Array, Arrays
from gpu_core.engine.optimizers.state import DAMPING, STATE_COLUMNS

_NARROW: dict[type, type] = {bool: np.int32, int: np.int32, float: np.float32}


@cache
def _module(file: str, **constants: float | str) -> cp.RawModule:
    return cp.RawModule(code=assemble(file, constants), options=OPTIONS)


def _narrowed(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([_NARROW[type(a)](a) if type(a) in _NARROW else a for a in arguments])


class Kernel:
    """Launches on the current stream. Python ints and floats are passed as 32-bit numbers."""

    def __init__(self, file: str, name: str, threads: int, **constants: float | str) -> None:
        self._function = _module(file, **constants).get_function(name)
        self.name, self._threads = name, threads

    def __call__(self, blocks: int | tuple[int, ...], *arguments: Any) -> None:
        grid = blocks if isinstance(blocks, tuple) else (blocks,)
        self._function(grid, (self._threads,), _narrowed(arguments))

    def together(self, blocks: int, *arguments: Any) -> None:
        """All blocks run at once, so they may wait for each other."""
        # The module's own option for this would also link the CUDA runtime, which is not needed.
        shape = ((blocks,), (self._threads,))
        self._function.kernel(*shape, _narrowed(arguments), enable_cooperative_groups=True)

    def for_each(self, count: int, *arguments: object) -> None:
        """With at least `count` threads."""
        self(-(-count // self._threads), *arguments)


def structure(*members: Any) -> np.ndarray:
    """A C struct, by value, of ints, floats and pointers to arrays."""
    codes = ["f" if isinstance(m, float) else "i" if isinstance(m, int) else "P" for m in members]
    values = [
        (0 if member is None else member.data.ptr) if code == "P" else member
        for code, member in zip(codes, members, strict=True)
    ]
    packed = struct.pack("".join(codes) + ("0P" if "P" in codes else ""), *values)
    return np.frombuffer(packed, np.dtype((np.void, len(packed))))


def rows_of(columns: Arrays) -> list[Array | None]:
    """The members of `Rows` in `optimizers.cuh`."""
    return [columns.get(name) for name in ("values", *STATE_COLUMNS, DAMPING.name)]
