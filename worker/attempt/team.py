"""An attempt's part in a job on several workers, whose supervisors bring them together."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from gpu_core.engine.observer import Suspended
from gpu_core.engine.team.team import ALONE, Endpoint, Seat, Team
from gpu_core.spec.errors import TeamLostError, describe
from gpu_core.spec.spec import DeviceKind
from worker.attempt.channel import Channel, Message


@contextmanager
def joined(order: Message, channel: Channel) -> Iterator[Team]:
    if "seat" not in order:
        yield ALONE
        return
    from gpu_core.engine.team.link import join  # no other job loads PyTorch

    kind: DeviceKind = "cpu" if order["devices"] == ["cpu"] else "cuda"
    team = join(Seat(**order["seat"]), kind, _Host(channel))
    try:
        yield team
    except Suspended:  # which all workers raise together
        team.close()
        raise


class _Host:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def announce(self, endpoint: Endpoint) -> None:
        self._channel.send("listening", endpoint=endpoint._asdict())

    def leader(self) -> Endpoint:
        return Endpoint(**self._channel.leader.result())

    def is_waiting(self) -> None:
        self._channel.send("pulse")

    def abandon(self, error: TeamLostError) -> None:
        self._channel.send("end", how="isolated", details=describe(error))
        os._exit(0)
