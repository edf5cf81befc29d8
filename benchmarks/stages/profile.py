"""Where the calling thread spends its time, waits for other threads included."""

import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_INTERVAL_SECONDS = 0.005
_LEAST_SECONDS = 0.06
_PACKAGES = {"gpu_core", "graphkiln"}


@contextmanager
def profiled() -> Iterator[None]:
    """Prints a tree of the project's lines that were running, with their seconds."""
    caller, done = threading.get_ident(), threading.Event()
    seconds = defaultdict[tuple[str, ...], float](float)

    def sample() -> None:
        last = time.perf_counter()
        while not done.wait(_INTERVAL_SECONDS):
            frames = reversed(list(traceback.walk_stack(sys._current_frames()[caller])))
            stack = tuple(
                f"{Path(frame.f_code.co_filename).name}:{line} {frame.f_code.co_name}"
                for frame, line in frames
                if frame.f_globals.get("__name__", "").partition(".")[0] in _PACKAGES
            )
            passed, last = time.perf_counter() - last, time.perf_counter()
            for depth in range(len(stack)):
                seconds[stack[: depth + 1]] += passed

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
        only_calling = {it[:-1] for it, own in seconds.items() if own == seconds.get(it[:-1])}
        for stack, own in sorted(seconds.items()):
            if own >= _LEAST_SECONDS and stack not in only_calling:
                print(f"{own:6.2f} {' ' * len(stack)}{stack[-1]}", file=sys.stderr)
