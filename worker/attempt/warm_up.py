"""Find out whether a device can run the kernels, and leave them compiled on disk."""

from gpu_core.job import warm_up
from worker.attempt.channel import Channel, Message


def run(order: Message, channel: Channel) -> Message:
    return {"description": warm_up(order["device"])}
