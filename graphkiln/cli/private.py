"""A service for the length of one command."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from graphkiln.in_memory.client import Client


@contextmanager
def private_client() -> Iterator[Client]:
    from graphkiln import private

    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up
    try:
        with private.private_client() as client:
            yield client
    finally:
        signal.signal(signal.SIGTERM, earlier)
