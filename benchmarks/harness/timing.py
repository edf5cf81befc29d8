"""Timing one call by the wall clock."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def timed(action: Callable[[], Result], pause: float = 0) -> tuple[Result, float]:
    """Its result and its seconds, after resting for `pause`."""
    time.sleep(pause)
    started = time.perf_counter()
    return action(), time.perf_counter() - started
