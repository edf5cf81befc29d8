"""Keeps the copies of a global table in agreement, by summing what each device changed.

This is an all-reduce in stripes, as in CatBoost, with error feedback.

Each device owns one stripe: it sums everyone's changes to it (reduce-scatter), and everyone fetches
the sums (gather). What 16-bit transfer rounds away stays in the sender's own values, where the next
exchange finds it as a change, so no error builds up. The devices may be in one process, or one on
each of several workers: only the way of a copy differs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.engine.team.courier import Courier
from gpu_core.planning.buffers import leaves
from gpu_core.planning.footprint import GlobalBuffers


@dataclass(frozen=True)
class _Replica:
    number: int
    """The device's number among those of all workers."""

    device: Device
    values: Array
    agreed: Array
    outbox: Array
    inbox: Array
    total: Array
    state: list[Array]


def _replica(number: int, device: Device, buffers: GlobalBuffers[Array]) -> _Replica:
    columns, exchange = buffers
    assert exchange is not None
    state = leaves((columns.first_moment, columns.second_moment, columns.row_state))
    return _Replica(number, device, columns.values.ravel(), *exchange, list(state))


_End = Callable[[_Replica, int], Sequence[Array]]
"""What a device sends to the device of that number, or where it puts what comes from there."""


class Reducer:
    def __init__(
        self,
        devices: Sequence[Device],
        buffers: Sequence[GlobalBuffers[Array]],
        exact: bool = False,
        courier: Courier | None = None,
    ) -> None:
        """`buffers` hold the values of this worker's devices, which are equal at this point.

        With `exact`, one copy stands for all, as it must in a checkpoint: what was rounded away is
        dropped, and the first device's optimizer state replaces the others'.
        """
        self._exact, self._courier = exact, courier
        first, count = (courier.team.rank, courier.team.size) if courier else (0, len(devices))
        self._replicas = [
            _replica(number, device, own)
            for number, (device, own) in enumerate(zip(devices, buffers, strict=True), first)
        ]
        any_one = self._replicas[0]
        edges = [len(any_one.values) * index // count for index in range(count + 1)]
        self._stripes = [slice(*stripe) for stripe in pairwise(edges)]
        # The bytes from each device to each other one.
        others = 1 - np.eye(count, dtype=np.int64)
        self._to_owners = others * np.diff(edges) * any_one.outbox.itemsize
        self._of_state = np.zeros_like(others)
        self._of_state[0, 1:] = sum(array.nbytes for array in any_one.state)
        self._on_all(lambda replica: replica.device.compute.copy(replica.agreed, replica.values))

    def exchange(self) -> None:
        self._on_all(self._post_changes)
        self._on_all(self._sum_stripe)
        self._on_all(self._gather)

    def _on_all(self, phase: Callable[[_Replica], None]) -> None:
        for replica in self._replicas:
            with replica.device.active():
                phase(replica)
        if len(self._replicas) == 1:
            return
        marks = [replica.device.compute.mark() for replica in self._replicas]
        for replica in self._replicas:
            for mark in marks:
                replica.device.compute.wait(mark)

    def _fetch(self, own: _Replica, sizes: np.ndarray, sent: _End, received: _End) -> None:
        """Bring a device what the others have for it."""
        senders = np.flatnonzero(sizes[:, own.number]).tolist()
        if self._courier:
            receivers = np.flatnonzero(sizes[own.number]).tolist()
            outgoing = {other: sent(own, other) for other in receivers}
            self._courier.carry(sizes, outgoing, {other: received(own, other) for other in senders})
            return
        for other in senders:
            sources = sent(self._replicas[other], own.number)
            for target, source in zip(received(own, other), sources, strict=True):
                own.device.compute.copy(target, source)

    def _post_changes(self, own: _Replica) -> None:
        xp = own.device.xp
        xp.subtract(own.values, own.agreed, out=own.outbox)
        xp.subtract(own.values, own.outbox, out=own.values)

    def _sum_stripe(self, own: _Replica) -> None:
        xp, stripe = own.device.xp, self._stripes[own.number]
        values, posted = own.values[stripe], own.outbox[stripe]
        total, inbox = own.total[: len(values)], own.inbox[:, : len(values)]
        self._fetch(
            own,
            self._to_owners,
            lambda sender, owner: [sender.outbox[self._stripes[owner]]],
            lambda _, sender: [inbox[sender]],
        )
        own.device.clear(total)
        for number in range(len(self._stripes)):
            xp.add(total, posted if number == own.number else inbox[number], out=total)
        # Only the owner has read this part of its outbox, so the sum can take its place.
        xp.copyto(posted, total)
        xp.subtract(total, posted, out=total)
        xp.add(values, total, out=values)

    def _gather(self, own: _Replica) -> None:
        xp = own.device.xp
        self._fetch(
            own,
            self._to_owners.T,
            lambda owner, _: [owner.outbox[self._stripes[owner.number]]],
            lambda _, owner: [own.outbox[self._stripes[owner]]],
        )
        xp.add(own.agreed, own.outbox, out=own.agreed)
        if self._exact:
            own.device.compute.copy(own.values, own.agreed)
            self._fetch(own, self._of_state, lambda first, _: first.state, lambda *_: own.state)
        else:
            xp.add(own.values, own.outbox, out=own.values)
