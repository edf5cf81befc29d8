"""Compiling kernels, caching them by a digest of their source, and running them on all cores."""

import hashlib
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

from gpu_core.devices.host import allowed_cores, cpu_quota

_ROOT = Path(__file__).parents[3]
_IMPORT = re.compile(r"^from (gpu_core[\w.]*) import (\([^)]*|.*)", re.MULTILINE)

Result = TypeVar("Result")

THREADS = int(os.environ.get("NUMBA_NUM_THREADS") or cpu_quota() or allowed_cores())

# Every fast-math liberty except assuming finite numbers: a diverged run must stay visible.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "afn", "nsz"},
    "error_model": "numpy",
    "nogil": True,
}


@cache
def source_digest(module: str) -> str:
    found, waiting = {module}, [module]
    while waiting:
        waiting += (fresh := _imports(waiting.pop()) - found)
        found |= fresh
    return hashlib.sha256("".join(map(_source, sorted(found))).encode()).hexdigest()[:12]


@cache
def _source(module: str) -> str:
    """A module's text, which is empty for a name that is no module."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_text("utf-8") if path.is_file() else ""


@cache
def _imports(module: str) -> set[str]:
    # A regular expression, because parsing these files would slow the start of every job.
    return {
        name
        for parent, members in _IMPORT.findall(_source(module))
        for name in (parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members)))
    }


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled once, and kept on disk.

    Numba notices a change only in the kernel's own file, but compiles in helpers and constants from
    others. It names the cached files after the function, so the name carries a digest of them all.
    """
    function.__qualname__ += f"_{source_digest(function.__module__)}"
    return numba.njit(cache=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A part of a kernel. It cannot allocate, so it need not count references to its arrays."""
    options: dict[str, Any] = {"forceinline": True, "_nrt": False}
    return numba.njit(**options, **_OPTIONS)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """As a mapped file's array is, so that one compiled kernel serves both."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, thread_name_prefix="kernel")


def in_parallel(
    work: Callable[[int, int], Result], count: int, pieces: int = THREADS
) -> list[Result]:
    """Call `work(start, stop)` on even pieces of `range(count)`."""
    pieces = max(1, min(pieces, count))
    if pieces == 1:
        return [work(0, count)]
    edges = [count * piece // pieces for piece in range(pieces + 1)]
    futures = [_pool().submit(work, start, stop) for start, stop in pairwise(edges)]
    return [future.result() for future in futures]
