"""The workers of one job. All of them must make the same calls, in the same order."""

import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gpu_core.devices.device import Array


class HandedOver(Exception):  # noqa: N818 - an outcome, not an error
    """A run is over for this worker, because the leader has taken its share of the result."""


class Seat(NamedTuple):
    """A worker's place in a team, and the address that it may listen on."""

    rank: int
    size: int
    address: str
    timeout_seconds: float


class Endpoint(NamedTuple):
    address: str
    port: int


class Traffic(NamedTuple):
    """One worker's exchanges so far. It waits both for slower workers and for the network."""

    sent_bytes: int = 0
    waiting_seconds: float = 0


class Link(Protocol):
    def all_to_all(
        self, outbox: Array, sent: Sequence[int], inbox: Array, received: Sequence[int]
    ) -> None:
        """Send worker w the next `sent[w]` bytes of `outbox`, and fill `inbox` likewise.

        Both are uint8, and both on the host or both on the device. Raises TeamLostError.
        """

    def close(self) -> None:
        """Wait until all workers have come here, and stop listening."""


class Team:
    """The worker of rank 0 is the leader, which also evaluates and exports."""

    def __init__(self, rank: int = 0, size: int = 1, link: Link | None = None) -> None:
        self.rank, self.size, self._link = rank, size, link
        self.leads = rank == 0
        self.traffic = Traffic()
        self.metrics: dict[str, float] = {}
        """The traffic of all workers while they trained."""

    def swap(
        self, outbox: Array, sent: Sequence[int], inbox: Array, received: Sequence[int]
    ) -> None:
        """The link's `all_to_all`, counted and timed."""
        assert self._link is not None
        started = time.perf_counter()
        self._link.all_to_all(outbox, sent, inbox, received)
        self.traffic = Traffic(
            self.traffic.sent_bytes + sum(sent) - sent[self.rank],
            self.traffic.waiting_seconds + time.perf_counter() - started,
        )

    def record_run(self, before: Traffic, sweeps: float) -> None:
        """Add the traffic since `before`, when a run of so many sweeps began, to the metrics."""
        if self.size == 1 or not sweeps:
            return
        sent, waited = self.gather(*np.subtract(self.traffic, before)).T
        for name, amount in {"sent_bytes": sent.sum(), "waiting_seconds": waited.mean()}.items():
            self.metrics[name] = self.metrics.get(name, 0) + float(amount)
        self.metrics["sent_bytes_per_sweep"] = float(sent.sum() / sweeps)

    def gather(self, *numbers: float) -> np.ndarray:
        """float64[workers, numbers]: what each worker has given."""
        outbox = np.array([numbers] * self.size, np.float64)
        if self.size == 1:
            return outbox
        inbox, sizes = np.empty_like(outbox), [outbox[0].nbytes] * self.size
        self.swap(as_bytes(outbox), sizes, as_bytes(inbox), sizes)
        return inbox

    def any(self, *flags: bool) -> Sequence[bool]:
        """For each flag, whether it is set on some worker."""
        return flags if self.size == 1 else [bool(it.any()) for it in self.gather(*flags).T]

    def meet(self) -> None:
        self.any(False)

    def broadcast(self, content: bytes = b"") -> bytes:
        """The leader's `content`."""
        if self.size == 1:
            return content
        size = int(self.gather(len(content))[0, 0])
        outbox, inbox = np.frombuffer(bytearray(content) * self.size, np.uint8), np.empty(size, "B")
        sent = [size if self.leads else 0] * self.size
        self.swap(outbox, sent, inbox, [size] + [0] * (self.size - 1))
        return inbox.tobytes()

    def close(self) -> None:
        if self._link is not None:
            self._link.close()


ALONE = Team()


def as_bytes(array: Array) -> Array:
    """A contiguous array's own memory."""
    return array.reshape(-1).view(np.uint8)
