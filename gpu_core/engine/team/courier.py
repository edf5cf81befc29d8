"""Carrying arrays between workers, through two buffers on each device.

NCCL reads and writes only a card's memory, and a partition's strips may lie on the host.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gpu_core.devices.device import Array, Device
from gpu_core.engine.team.team import Team, as_bytes
from gpu_core.planning.footprint import Mailboxes

Parcels = Mapping[int, Sequence[Array]]
"""Contiguous arrays on the host or the device, by the other worker's rank."""


class Courier:
    def __init__(self, team: Team, device: Device, boxes: Mailboxes[Array]) -> None:
        self.team, self._queue, self._boxes = team, device.compute, boxes

    def carry(self, sizes: np.ndarray, outgoing: Parcels, incoming: Parcels) -> None:
        """`sizes[a, b]` are the bytes from worker a to worker b, which all workers must agree on.

        It comes after the work that is queued on the device, and before any that follows.
        """
        team, queue, (outbox, inbox) = self.team, self._queue, self._boxes
        busiest = int(max(sizes.sum(axis=0).max(), sizes.sum(axis=1).max()))
        turns = -(-busiest // (len(outbox) - team.size))  # each pair's part may be rounded up
        for turn in range(turns):
            starts, stops = sizes * turn // turns, sizes * (turn + 1) // turns
            sent, received = (stops - starts)[team.rank], (stops - starts)[:, team.rank]
            for piece, place in _pieces(outgoing, starts[team.rank], sent):
                queue.copy(outbox[place], piece)
            queue.mark().synchronize()
            team.swap(outbox, sent.tolist(), inbox, received.tolist())
            for piece, place in _pieces(incoming, starts[:, team.rank], received):
                queue.copy(piece, inbox[place])


def _pieces(
    parcels: Parcels, starts: np.ndarray, sizes: np.ndarray
) -> Iterator[tuple[Array, slice]]:
    """A range of the bytes of each worker's arrays, and where each piece lies in a mailbox."""
    filled = 0
    for worker in sorted(parcels):
        skipped, end = int(starts[worker]), filled + int(sizes[worker])
        for array in parcels[worker]:
            if (size := min(array.nbytes - skipped, end - filled)) > 0:
                yield as_bytes(array)[skipped : skipped + size], slice(filled, filled + size)
                filled += size
            skipped = max(skipped - array.nbytes, 0)
